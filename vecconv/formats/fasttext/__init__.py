"""A fastText model's word vectors, each made of the word's row and those of its n-grams."""
