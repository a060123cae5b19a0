"""Lance tables, and the folders of them that LanceDB keeps."""
