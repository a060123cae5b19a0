"""The body of a bulk request to Elasticsearch or OpenSearch."""
