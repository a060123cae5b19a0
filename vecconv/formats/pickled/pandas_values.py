def timestamp(arguments):
    return None
