"""Compares the values in our lines with those in strace's, which spells some of them otherwise."""

import re

TOKEN = re.compile(r'''
    "(?:\\.|[^"\\])*"(?:\.\.\.)?            # a string
  | (?:\d+|AT_FDCWD)<(?:\[.*?\]|->|<[^<>]*>|[^<>])*>(?:\(deleted\))?  # a named descriptor
  | \w+\((?:"[^"]*"|[^()])*\)               # a macro
  | => | ~?\[ | [{}\],=] | [^\s{}\[\],="]+''', re.X)
# Several flags under one name, and names for the same number.
SPELLINGS = {
    "STATX_ALL": "STATX_BASIC_STATS|STATX_BTIME",
    "STATX_BASIC_STATS": "STATX_TYPE|STATX_MODE|STATX_NLINK|STATX_UID|STATX_GID|STATX_ATIME|"
                         "STATX_MTIME|STATX_CTIME|STATX_INO|STATX_SIZE|STATX_BLOCKS",
    "AT_STATX_SYNC_AS_STAT": "", "FUTEX_BITSET_MATCH_ANY": "0xffffffff", "NULL": "0", "NL0": "",
    "CR0": "", "TAB0": "", "BS0": "", "VT0": "", "FF0": "", "FASYNC": "O_ASYNC",
    "_LINUX_CAPABILITY_VERSION_3": "0x20080522", "WUNTRACED": "WSTOPPED",
    **{f"FUTEX_{name}_PRIVATE": f"FUTEX_{name}|FUTEX_PRIVATE_FLAG"
       for name in ("WAIT", "WAKE", "WAIT_BITSET")},
}
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "v": "\v", "f": "\f"}


def clean(text):
    text = re.sub(r" ?/\*.*?\*/", "", text)
    text = re.sub(r"\{tv_sec=(-?\d+), tv_([nu])sec=(\d+)\}",
                  lambda m: f"{{{m[1]}.{m[3].zfill(9 if m[2] == 'n' else 6)}}}", text)
    for pattern, ours in [
        (r'AF_INET, sin_port=htons\((\d+)\), sin_addr=inet_addr\("(.*?)"\)', r"\2:\1"),
        (r'AF_INET6, sin6_port=htons\((\d+)\).*?"(.*?)".*?sin6_scope_id=0', r"[\2]:\1"),
        (r'AF_UNIX, sun_path=(@?)"(.*?)"', r"unix:\1\2"),
        (r"AF_UNIX", "unix:"),
        (r"AF_UNSPEC[^}]*", "family 0"),
        (r"AF_NETLINK, nl_pid=(\d+), nl_groups=0+", r"netlink:\1"),
    ]:
        text = re.sub(r"\{sa_family=" + pattern + r"\}", "{" + ours + "}", text)
    text = re.sub(r"\{(WIF.*?)\}", lambda m: re.sub(r"\W", "_", m[1]), text)
    text = re.sub(r" => \{parent_tid=.*?\}", "", text).replace("] => [", " => ")
    text = re.sub(r"\{sigmask=(.*?), sigsetsize=8\}", r"\1", text)
    text = re.sub(r"msg_namelen=\d+ => ", "msg_namelen=", text)
    return re.sub(r"(?:\w+ or )+(\w+)(?: or \w+)*", r"\1", text)


def parse(text):
    """A list of values. A value is a word, or (bracket, {name or position: value})."""
    tokens = TOKEN.findall(clean(text))[::-1]

    def items(closing):
        found = {}
        while tokens and (token := tokens.pop()) != closing:
            if token in (",", "...", "=>"):
                continue
            key = len(found)
            if tokens and tokens[-1] == "=":
                tokens.pop()
                key, token = token, tokens.pop() if tokens[-1] not in ",}" else "0"
            closer = {"{": "}", "[": "]", "~[": "]"}.get(token)
            found[key] = (token, items(closer)) if closer else token
        return found

    return list(items(None).values())


def unescape(match):
    code = match[1]
    if code[0] == "x":
        return chr(int(code[1:], 16))
    return chr(int(code, 8)) if code[0].isdigit() else ESCAPES.get(code, code)


def flags(word):
    for flag in filter(None, word.split("|")):
        if flag in SPELLINGS:
            yield from flags(SPELLINGS[flag])
        elif re.fullmatch(r"0x[0-9a-f]+|-?[1-9]\d*|0[0-7]*", flag):
            yield int(flag, 8 if re.fullmatch(r"0\d+", flag) else 0)
        else:
            yield flag


def meaning(word):
    if word.startswith('"'):
        return re.sub(r"\\(x..|[0-7]{1,3}|.)", unescape, word.encode().decode("latin-1"))
    return {flag for flag in flags(word) if flag != 0}


def is_same_descriptor(ours, theirs):
    (our_fd, our_name), (their_fd, their_name) = (word.partition("<")[::2]
                                                  for word in (ours, theirs))
    if our_fd != their_fd:
        return False
    if not (socket := re.fullmatch(r'([A-Za-z]+?)(?:v6|-\w+)?:\[(.*)\]>', their_name)) \
            or socket[1] in ("pipe", "anon_inode"):
        return our_name == re.sub(r">\(deleted\)$", " (deleted)>",
                                  re.sub(r"<(char|block) \d+:\d+.*?>", "", their_name)) \
            or not their_name
    kind, place = socket[1].lower(), socket[2]
    if kind == "unix":
        path = re.search(r'"(.*)"', place)
        return our_name == f"unix:{path[1]}>" if path else our_name.startswith("unix:")
    # strace keeps the first name that it finds, and finds none for a socket that is only bound.
    return our_name.startswith(kind if kind != "socket" else "") and (
        place.isdigit() or our_name.startswith(f"{kind}:{place}"))


class Comparison:
    def __init__(self):
        self.differences = []
        self.equal = 0  # values in memory
        self.has_pointer = False  # where strace decodes

    def values(self, ours, theirs, is_inside=False):
        if ours is None or theirs is None:
            return
        is_decoded = isinstance(theirs, tuple) or theirs.startswith('"')
        if is_decoded and isinstance(ours, str) and ours.startswith("0x"):
            self.has_pointer = True
        elif isinstance(ours, tuple) and isinstance(theirs, tuple):
            self.members(ours, theirs)
        elif isinstance(ours, tuple) or isinstance(theirs, tuple):
            # We may decode more than strace, and it may see protocols in a buffer.
            if not (str(theirs).startswith("0x") or str(ours).startswith('"')):
                self.differences.append((ours, theirs))
        elif self.is_same_word(ours, theirs):
            self.equal += is_inside or is_decoded
        else:
            self.differences.append((ours, theirs))

    @staticmethod
    def is_same_word(ours, theirs):
        if re.match(r"\w+<", ours) or re.match(r"\w+<", theirs):
            return is_same_descriptor(ours, theirs)
        first, second = meaning(ours), meaning(theirs)
        if isinstance(first, str) and isinstance(second, str):
            # strace cuts more kinds of strings at its limit.
            return first == second or (second.endswith('"...') and not first.endswith("...")
                                       and first.startswith(second[:-4]))
        if ours.startswith('"') and theirs.startswith("0x"):
            return True
        # A number that one side has no name for is not decoded, and not wrong either.
        return first == second or (bool(first and second) and
                                   all(isinstance(flag, int) for flag in first) !=
                                   all(isinstance(flag, int) for flag in second))

    def members(self, ours, theirs):
        (our_bracket, our_items), (their_bracket, their_items) = ours, theirs
        shared = our_items.keys() & their_items.keys()
        is_list = our_bracket != "{"
        if our_bracket != their_bracket or (is_list and len(our_items) != len(their_items)) or (
                not is_list and not shared):
            self.differences.append((ours, theirs))
        for key in shared:
            self.values(our_items[key], their_items[key], is_inside=True)
