"""The body of a bulk request to Elasticsearch or OpenSearch."""

KEY = "_id"
COLUMNS = {"_index": "_index", "_routing": "routing"}
"""The columns that belong in the action, and what it calls them."""
