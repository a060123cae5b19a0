"""Opening, cutting and publishing bytes. Knows no formats."""
