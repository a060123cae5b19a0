"""GGUF, the model file of llama.cpp and Ollama: its token table, with the tokens as keys."""
