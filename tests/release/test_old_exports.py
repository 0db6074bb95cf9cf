import json
import lzma
from pathlib import Path

from tests.release.pin_requests import sent


def test_old_exports_send_the_very_bytes_that_their_release_sent(server, tmp_path):
    recorded = json.loads(lzma.decompress((Path(__file__).parent / "8109bf1" / "requests.json.xz").read_bytes()))
    for file, bodies in recorded:
        assert bodies and sent(file, server, tmp_path) == bodies, (file["model"], file["settings"])
