"""Reading interactions and splitting them into users to search, select and test on."""

from evorec.data._attributes import Attributes
from evorec.data._audience import audience_digests, read_friends
from evorec.data._batches import Cases, Queries, cases_of, given_cases, sampled_cases
from evorec.data._columns import plain_name
from evorec.data._dataset import Dataset
from evorec.data._describe import DataSummary, describe
from evorec.data._load import load_dataset
from evorec.data._records import LONGEST_CARD, Case, Item, Negatives, Query, Show, card, name, popularity_tier
from evorec.data._responses import Responses
from evorec.data._rows import Pairs, best_first, compacted, padded, spans, taken, without_twins
from evorec.data._shifted import EarlierSplit, after_clicks, with_clicks
from evorec.data._side_tables import GivenLists, read_lists, read_responses, read_retrieved, read_table
from evorec.data._split import Split
from evorec.data._tables import Table
