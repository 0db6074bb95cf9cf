"""Taking an English instruction apart: what each clause is about, and whether it is wanted.

The encoder tells subjects apart well, but it is nearly deaf to "not", and words such as "rank
first" drown the subject. So grammar decides the sign, and only the subject is embedded.
"""

import re
from collections.abc import Iterator


def _any_of(alternatives: str) -> re.Pattern[str]:
    """Matches any of the patterns as whole words; an underscore stands for a space."""
    return re.compile(rf"\b(?:{'|'.join(alternatives.split()).replace('_', ' ')})\b")


_AT = "(?:in|at|to|near|on|for|of|among|into|towards?)"
_FRONT = "(?:top|first|front|start|head|lead|leading|early|opening|upper)"
_APART = r"(?:far|f[ua]rthe(?:r|st)|(?:stray|depart|deviat|diverg|drift|differ)\w*)"
# Each of these reverses the clause; two of them cancel out.
_NEGATION = _any_of(rf"""
    do_not \w+n't dont cannot not never no_one no none nothing nobody neither without hardly barely rarely seldom
    scarcely unlikely too_(?:much|many|often) less lesser (?<!at_)least fewer fewest (?<!\ba_)(?<!first_)(?<!top_)few
    (?<!\ba_)little avoid\w* stop refrain_from resist refuse\w* reject\w* forbid\w* ban(?:ned)? ^block prevent\w*
    discourag\w+ counter\w* afraid_(?:to|of)
    (?:steer|stay|keep|shy|move|veer|lean|break)\w*_(?:well_)?(?:clear_of|away_from) away_from ignor(?:e|ing)
    disregard\w* forget overlooks? neglects? sacrific\w+ abandon aside pass_over guard_against fight
    (?:correct|compensate)_for offset second-guess\w* overrid\w+ discount(?:ed)? conflicts? den(?:y|ied) as_noise
    discard throw_(?:out|away) cut_out exclud\w+ omit\w* skip\w* remove eliminate ditch shun hide suppress\w* curb trim
    dampen weaken loosen reverse inverse(?:ly)? invert drawback liability negative(?:ly)? quit missing absent
    de-?prioriti[sz]\w+ de-?emphasi[sz]\w+ down-?(?:rank|weight|play|grade)\w* minimi[sz]\w+ reduc(?:e|ing) decrease
    limit(?!_each|.*\bto\b) cut_(?:back|down)(?:_on)? go_easy_on hold_back
    (?:crowd|drown|leave|left|filter|screen|weed|rule|keep)(?:ed|ing)?_(?:it_|them_)?out (?<!odd_one_)out$ against
    opposite unlike outside beyond at_odds lose_sight contradict\w* contrary clash\w* def(?:y|ies) break\w* unrelated
    irrelevant unconnected independent(?:ly)?_of mismatch\w* dislikes? hates? poor(?:ly)? worst badly
    narrow(?=_the_(?:range|spread|variety|mix))
    (?:dissimilar|different)(?=_(?:from|to)\b(?!_each|_one|_the_other|_the_rest)) (?:foreign|unfamiliar|new)_to
    off-topic {_APART}(?:_too_far|_away)?(?=.*\bfrom\b(?!_each|_one)) out_of(?!_(?:the|these|date)\b)
    (?:out_of|off|from)_(?:the|your)_(?:{_FRONT}|high|prime|best|list|ranking|results|recommendations)
""")
# However many of these a clause has, together they reverse it once.
_LOW_PLACE = _any_of(r"""
    (?:at|to|near|towards?|in)_the_(?:very_)?(?:bottom|back|end)(?!_of_(?:the_|their_)?(?:user's_)?history|_catalog)
    (?:further_|farther_)?down(?![-\w]|_on)(?<!cut_down)(?<!narrow_down)(?<!way_down) lower lowest low$ last$
    drop(?:ped|s)? sink bur(?:y|ied|ying) demot\w+ relegat\w+ penal(?:i[sz]\w+|ty) punish banish
""")
_ABOVE = _any_of(r"""
    rather_than instead_of at_the_expense_of ahead_of in_place_of over(?=_\w)
    above(?!_all|_them) before(?!$) outranks? beats? than crowd_out overshadow
""")
_BELOW = _any_of("below behind beneath after(?!$) lose_out_to")
_IN_FAVOUR = _any_of("in_favou?r_of to_make_(?:room|way|space)_for")
_ASIDE = re.compile(
    r"\b(?:even (?:if|when|though|at)|regardless|no matter|however|unless|whether|since|^when|^if|as you)\b[^,]*"
)
# "If an item fits, move it up" is about what the condition says.
_CONDITION = re.compile(r"^(?:if|when|whenever) ([^,]*), (?:then )?(.*?)\b(?:it|them)\b")
# So is "never promote an item unless it fits".
_ONLY_IF = re.compile(r"^(?:do not|don't|never)\b.*\bunless\b")
_COMMAND = _any_of("""
    do_not don't never avoid prefer favou?r prioriti[sz]e put push keep give show rank leave promote demote go pick let
    make lean bring surface focus boost stick choose include offer fill start lead move bury skip reward use aim send
    place drop lift save champion highlight
""").pattern
_PREFERS = _any_of(
    r"prefer\w* favou?r\w* prioriti[sz]\w+ priority precedence choos\w+ pick values? rank put wins? promote"
)
_CLAUSE_END = re.compile(
    r"[;:\N{EM DASH}\N{EN DASH}]| - |\b(?:but|while|whereas|so that|then|(?<!just )because)\b|"
    rf",(?= (?:not|never|with|and|so) )|(?:,|\band\b)(?= {_COMMAND})"
)
_KNOWN = (
    "known|popular|famous|seen|heard|watched|played|bought|purchased|recommended|rated|reviewed|viewed|streamed|sells?"
)
_FOLLOWING = (
    "listeners|readers|viewers|players|buyers|fans|ratings|reviews|plays|sales|views|purchases|interactions|attention"
)
_GIVEN = "(?:given|listed|shown|presented|provided|supplied|offered|retrieved)"
_ORDER = "(?:order(?:ing)?|ranking|sequence)"
_GIVEN_ORDER = rf"""
    (?:(?:come|are|appear)s?_)?(?:(?:earl|high)\w*_in_)?the_(?:{_GIVEN}|original|existing|initial|current|input)_{_ORDER}
    (?:(?:come|are|appear)s?_)?(?:(?:earl|high)\w*_in_)?the_{_ORDER}_(?:as_)?{_GIVEN}
    {_ORDER}_(?:in_which_|that_)?(?:the_\w+|they|you)_(?:(?:are|were)_{_GIVEN}|c[oa]me(?:_in)?|arrived?|appear)
    (?:{_GIVEN}|original|existing|initial|input|candidates?'?|(?:retriever|retrieval|first-stage)(?:'s)?)_{_ORDER}
    {_ORDER}_of_the_candidates (?:the_)?retriever (?:candidates|items)_(?:that_are_)?listed_(?:first|earl\w+)
    already_(?:sorted|ranked|ordered)
"""
# The order of the candidates is told by its wording alone: `subject` would leave nothing of it.
GIVEN_ORDER, REVERSED_ORDER = "given_order", "reversed_order"
REMARKS = "visit_remarks"
# Wordings that hold a negation or a comparison, and mean something simpler.
_IDIOMS = {
    GIVEN_ORDER: _any_of(_GIVEN_ORDER),
    REVERSED_ORDER: re.compile(rf"\b(?:reverse|invert|flip) (?:of )?(?:the )?{GIVEN_ORDER}"),
    f"not {GIVEN_ORDER}": re.compile(
        rf"{GIVEN_ORDER} (?:is|was|has been) (?:\w+ )?(?:random\w*|arbitrary|meaningless|shuffled)|"
        rf"\b(?:change|alter|disturb|(?:stray|deviate|depart) (?:too )?(?:far |much )?from) (?:the )?{GIVEN_ORDER}"
    ),
    REMARKS: _any_of(r"""
        remarks? (?:user's|their|stated)_(?:requests?|wishes|comments)
        what(?:ever)?_(?:the_user|they)_(?:has_|have_)?(?:says?|said|ask(?:s|ed)?_for|requests?)
    """),
    "obscure": _any_of(rf"""
        (?:little|lesser|less|least|seldom|rarely|barely|hardly)[-\s](?:well[-\s])?(?:{_KNOWN})
        (?:(?:hardly|barely|scarcely)_any(?:one|body)|(?:almost_)?(?:nobody|no_one))(?:_else)?(?:_has)?(?:_ever)?_\w+
        (?:very_)?few(?:er|est)?_(?:people|users)(?:_have)?(?:_ever)?_\w+
        (?:very_)?(?:few|fewer|fewest|little|hardly_any|barely_any)_(?:{_FOLLOWING}|exposure)
    """),
    "repeated": _any_of("more_than_(?:once|twice|two|three) twice one_after_another"),
    "tastes": _any_of("likes_and_dislikes"),
    "narrow to": _any_of(r"narrow_(?:\w+_){0,2}down_to"),
    "dominate": _any_of("takes?_over"),
    "many": _any_of("more_than_(?:one|a_single)"),
    "assorted": _any_of("(?:unrelated|dissimilar|clashing)(?=_(?:categor|genre|kind|type|style|department))"),
    "with": _any_of("(?<=_it_)against (?<=_them_)against (?<=_candidate_)against (?<=_candidates_)against"),
}
_EXTREME = "(?:the )?(?:most|least|best|worst|highest|lowest)"
_FAR_END = re.compile(rf"(\bfrom {_EXTREME}\b.*?) (?:down )?to {_EXTREME}")  # of "from most to least popular"
_STRONGLY = _any_of("strongly heavily above_all(?:_else)? most_of_all absolutely aggressively at_all_costs")
_SLIGHTLY = _any_of("slightly gently mildly somewhat a_little a_bit(?!_of) a_touch as_a_tie-?breaker")
_SCAFFOLDING = _any_of(rf"""
    {_AT}_(?:the|your)_(?:very_)?{_FRONT}(?![-\w]|_(?:sell|of_the_(?:history|charts)))
    (?:the|your)_{_FRONT}(?=_(?:picks|results|slots|spots|positions|ranks|page|ten|five|three|few|of)\b)
    up_front first higher highest$ earlier$ early$ five ten three slots? spots? positions? places? ranks? page queue
    half lists? rankings? ranked results? recommendations? suggestions? candidates? picks options? selections?
    items? titles? films? movies? games? products? albums? songs? tracks? music things? anything something stuff ones
    fare prefer favou?r(?:ing)? prioriti[sz]e priority promot(?:e|ing) boost recommend(?:ing)? suggest(?:ing)?
    show(?:ing|n)? surface put(?:ting)? push(?:ing)? move send leave lead(?:ing)?(?:_with)? start(?:ing)?_with
    open(?:ing)?_with fill(?:ing)? reserve reward lift elevate give giving weight deserves? appear sit goes go
    return(?:ing)? order(?:ing)? sort please (?:could|can|would)_you make_sure make deliberately actually ensure try_to
    (?:i|we)(?:'d)?_(?:want|like|need) your_(?:goal|job|task)_is_to should must always just
    the a an that which is are be it its to of with for do any
""")


def subject(text: str) -> str:
    """The text without the words that any instruction about a ranking might use."""
    return " ".join(_SCAFFOLDING.sub(" ", text.lower()).split()).strip(" ,-")


def clauses(sentence: str) -> Iterator[tuple[str, float]]:
    """Each clause without its negations, and how much it is wanted: 1 is plainly, -1 plainly not."""
    text = sentence.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = _ASIDE.sub("", _ONLY_IF.sub("", _CONDITION.sub(r"\2\1", text))).strip(" .!?")
    for clause in _CLAUSE_END.split(_plainly(_FAR_END.sub(r"\1", text))):
        strength = 2.0 if _STRONGLY.search(clause) else 0.45 if _SLIGHTLY.search(clause) else 1.0
        for part, sign in _compared(_SLIGHTLY.sub("", _STRONGLY.sub("", clause))):
            for piece in part.split(" and ") if GIVEN_ORDER in part or REMARKS in part else [part]:
                if piece:
                    yield piece, strength * sign


def _plainly(text: str) -> str:
    for plain, idiom in _IDIOMS.items():
        text = idiom.sub(plain, text)
    return text


def _compared(clause: str) -> list[tuple[str, int]]:
    """ "A over B" wants A and not B, and "never A over B" the reverse."""
    for pattern in (_IN_FAVOUR, _ABOVE, _BELOW):
        match = pattern.search(clause)
        if match and clause[: match.start()].strip() and (match[0] != "over" or _PREFERS.search(clause)):
            first, first_sign = affirmed(clause[: match.start()])
            second, second_sign = affirmed(clause[match.end() :])
            if pattern is _IN_FAVOUR:
                return [(second, second_sign)]
            order = 1 if pattern is _ABOVE else -1
            forbidden = -1 if re.search(r"\b(?:not|don't|never|avoid)\b", clause[: match.start()]) else 1
            return [(first, order * first_sign), (second, -order * forbidden * second_sign)]
    return [affirmed(clause)]


def affirmed(text: str) -> tuple[str, int]:
    """The text without its negations, and -1 if they reversed it."""
    text, low_places = _LOW_PLACE.subn(" ", text.strip(" ,"))
    text, negations = _NEGATION.subn(" ", text.strip())
    return " ".join(text.split()).strip(" ,-"), -1 if (negations + bool(low_places)) % 2 else 1
