"""Tables in an SQLite file: plain ones, and the vec0 tables of sqlite-vec."""
