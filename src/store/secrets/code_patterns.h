// Parts of the PCRE2 patterns that search Python, C and JSON for secrets. In each, the first group is the
// text without its quotes or comment sign.
#pragma once

// A string that is not closed ends with its line, or with the text.
#define STRING \
    "(?|\"\"\"((?:[^\"\\\\]++|\\\\[\\s\\S]|\"(?!\"\"))*+)(?:\"\"\")?" \
    "|'''((?:[^'\\\\]++|\\\\[\\s\\S]|'(?!''))*+)(?:''')?" \
    "|\"((?:[^\"\\\\\\n]++|\\\\[\\s\\S])*+)\"?" \
    "|'((?:[^'\\\\\\n]++|\\\\[\\s\\S])*+)'?)"
// After an operand, two slashes are Python's division.
#define COMMENT "(?:#(?! *+define )|(?<![\\w)\\]] |[\\w)\\]])//)([^\\n]*+)"
#define GAP "[\\s\\\\]{0,200}+"
// An f-string with a field in it, and a string whose method is called, are code.
#define LITERAL "(?:[bBrRuU]{1,2}|[fF](?![^\\n{]{0,200}+\\{))?(?>" STRING ")(?!\\.join|\\.format)"
