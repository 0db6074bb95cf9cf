"""Providers, the encoder, retries and spending caps."""

from evorec.models._answers import UNUSABLE, Answer, Ranking, clean_ranking, read_json
from evorec.models._anthropic import AnthropicModel
from evorec.models._chat import ChatModel, ChatReply, ChatRequest, Usage, UsageTag, likely_tokens, worst_case
from evorec.models._client import Faults, ModelClient, Writer, json_schema
from evorec.models._each_user import for_each_user
from evorec.models._encoder import Encoder, unit
from evorec.models._endpoint_encoder import EmbeddingsModel, EndpointEncoder
from evorec.models._experience import Experience
from evorec.models._gateway import Gateway, ServingGateway
from evorec.models._known_models import chosen_options
from evorec.models._ledger import NOTHING, UNLIMITED, CapReached, Spend
from evorec.models._local import LocalModel
from evorec.models._meter import Meter
from evorec.models._onnx_encoder import OnnxEncoder, encoder_name, load_encoder
from evorec.models._openai import OpenAIModel
from evorec.models._providers import Provider
from evorec.models._torch_encoder import TorchEncoder
from evorec.models._vector_cache import CACHE_VARIABLE, Vectors
