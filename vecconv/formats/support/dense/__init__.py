"""Reading and writing a matrix that lies in a file as it would in memory."""
