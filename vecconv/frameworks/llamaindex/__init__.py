"""LlamaIndex's vector stores."""
