import re

ENDS_IN_ID = re.compile(r"(?i:[_ -]id)\Z|[a-z]I[dD]\Z")
