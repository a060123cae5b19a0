"""What the names and other files in a folder of shards say."""
