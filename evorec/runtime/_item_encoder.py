"""What reads item text for the embedded model, and whether it can."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from evorec.errors import InputError
from evorec.models import EmbeddingsModel, Encoder, EndpointEncoder, Gateway, TorchEncoder, encoder_name, load_encoder
from evorec.text import one_line

_SAMPLED_TITLES = 500
_MOST_UNREADABLE = 0.1
_MULTILINGUAL = "local:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_torch_encoder = cache(TorchEncoder)


class ItemEncoderSource:
    """`--item-encoder`, or else `--encoder`, which always reads a prompt's instructions."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._settings = settings = gateway.settings
        self._spec = spec = settings.item_encoder_spec
        self._endpoint = spec.endpoint and EmbeddingsModel(spec.endpoint, settings.concurrency)

    @cached_property
    def encoder(self) -> Encoder:
        if self._endpoint:
            return EndpointEncoder(self._endpoint, self._gateway)
        return _torch_encoder(self._spec.name) if self._spec.name else load_encoder(self._settings.encoder)

    @property
    def name(self) -> str:
        """The same on every machine."""
        return self._spec.portable_name if self._spec.name else encoder_name(self._settings.encoder)

    def check(self, titles: Sequence[str], cluster: str | None) -> Iterator[str]:
        """Refuses an encoder that cannot work, and gives warnings."""
        if self._endpoint and cluster:
            raise InputError("Each worker would pay the endpoint anew. Leave out --cluster, or use a local: encoder.")
        if self._endpoint:
            self._gateway.check_price(self._endpoint)
            self._endpoint.check()
        sample = titles[:: max(1, len(titles) // _SAMPLED_TITLES)]
        unreadable = [title for title in sample if not self.encoder.can_read(title)]
        if len(unreadable) > _MOST_UNREADABLE * len(sample):
            yield (
                f"The encoder cannot read {len(unreadable) / len(sample):.0%} of the titles, such as "
                f"{one_line(unreadable[0], 40)!r}, so the embedded model will match them poorly. Give --item-encoder "
                f"{_MULTILINGUAL} (it needs the torch extra), or an embeddings endpoint as openai:NAME."
            )

    async def close(self) -> None:
        if self._endpoint:
            await self._endpoint.close()
