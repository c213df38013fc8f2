"""Search by meaning. The model here is a thesaurus behind `/v1/embeddings`, or a tiny BERT with random weights."""

import json
import re
import zlib
from contextlib import asynccontextmanager, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np
import pytest

from terret.core.errors import UserError
from terret.dialects.registry import DIALECTS
from terret.embeddings.source import EmbeddingSource
from terret.offline.replay.step_ins import replay
from terret.policy.library import Library
from terret.server.config import configured, embedding_source
from terret.server.config_file import ConfigFile
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import assistant, reply, step, user
from tests.support.project import Project
from tests.support.rig import running

SYNONYMS = {"reimburse": "refund", "purchase": "order", "changelog": "release"}
REFUND = "---\ndescription: Refund an order.\n{}---\nCheck the amount first."
ASKED = [user("Reimburse purchase")]
LATER = [*ASKED, assistant("Done."), user("Thanks"), *step("look", {}, "Nothing.")]


def vector(text):
    words = (SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower()))
    return sum((np.random.default_rng(zlib.crc32(word.encode())).normal(size=96) for word in words), np.ones(96))


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    state = SimpleNamespace(texts=[], status=200, awake=Event(), sign=1)
    state.awake.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            state.texts += texts
            state.key = self.headers["authorization"]
            state.awake.wait(5)
            data = [{"index": at, "embedding": list(state.sign * vector(text))} for at, text in enumerate(texts)]
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data[::-1]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that has given up
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.project, state.config = Project(tmp_path), tmp_path / "terret.yaml"
        state.project.save("skills/refund-order.md", REFUND.format(""))
        upstreams = {"own": {"url": f"http://127.0.0.1:{server.server_port}"}}
        wanted = {"upstream": "own", "model": "thesaurus"}
        state.project.save("terret.yaml", {"version": 1, "upstreams": upstreams, "skill_embeddings": wanted})
        yield state
        state.awake.set()
        server.shutdown()


@asynccontextmanager
async def serving(model, **settings):
    folder = model.project.folder
    recorder = Recorder(address_of(f"sqlite:///{folder}/terret.db"), StorageOptions(), lambda _: None)
    recorder.start()
    with closing(recorder):
        source = embedding_source("", model.config)
        async with running(folder, recorder=recorder, skill_embeddings=source, **settings) as rig:
            rig.upstream.script(reply("Done."))
            yield rig


async def gets_skill(rig, messages, **options):
    assert (await rig.ask({"messages": messages}, **options)).text == "Done."
    return "Check the amount" in json.dumps(rig.upstream.seen[-1])


async def test_other_words_find_a_skill_and_only_a_new_message_or_skill_is_embedded(model):
    async with serving(model) as rig:
        model.texts.clear()
        assert await gets_skill(rig, ASKED)
        assert await gets_skill(rig, LATER[:3]) and await gets_skill(rig, LATER)
        assert not await gets_skill(rig, [user("Paint my \ud83d fence")])
        assert model.texts == ["Reimburse purchase", "Thanks", "Paint my ? fence"]
        model.texts.clear()
        rig.save("skills/release.md", "Tag it.")
        await rig.ask({"messages": [user("Changelog")]})
        assert "Tag it." in json.dumps(rig.upstream.seen[-1])
        assert model.texts == ["release: Tag it.", "Changelog"]


@pytest.mark.parametrize("key", ["vetoes: purchase", "requires: receipt", "tools: pay"])
async def test_meaning_does_not_overrule_a_skills_own_limits(model, key):
    model.project.save("skills/refund-order.md", REFUND.format(f"terret:\n  {key}\n"))
    async with serving(model) as rig:
        assert not await gets_skill(rig, ASKED)


@pytest.mark.parametrize("headers", [{}, {"x-terret-episode": "named"}])
async def test_a_choice_outlives_a_restart_and_is_replayed_without_the_model(model, headers):
    async with serving(model) as rig:
        assert await gets_skill(rig, ASKED, headers=headers)
    model.texts.clear()
    async with serving(model) as rig:
        assert len(model.texts) == 1  # the probe that tells one model from another
        model.status = 500
        assert await gets_skill(rig, LATER, headers=headers)
        assert await gets_skill(rig, [*ASKED, assistant("Done."), user("A fork")], headers=headers)
        rig.proxy.recorder.flush()
        episodes = rig.proxy.recorder.reader(lambda name, entry: DIALECTS[name].read_message(entry)).episodes()
        played = [each for episode in episodes for each in replay(episode, rig.proxy.loaded.snapshot)]
        assert [(each.turn, each.rule) for each in played] == [(0, "refund-order")]


@pytest.mark.parametrize("trouble", ["failed", "slow"])
async def test_words_alone_decide_when_the_model_fails_and_that_choice_stays(model, monkeypatch, trouble):
    async with serving(model) as rig:
        with monkeypatch.context() as patch:
            model.status = 500
            if trouble == "slow":
                patch.setattr("terret.server.skill_search.SECONDS", 0.02)
                model.awake.clear()
            assert not await gets_skill(rig, ASKED)
            assert await gets_skill(rig, [user("Refund my order")])
        assert await rig.metric("skill_searches_total", result=trouble) == 2
        model.status = 200
        model.awake.set()
        assert not await gets_skill(rig, [*ASKED, assistant("Done."), *ASKED])
        assert await gets_skill(rig, ASKED)


def test_another_model_under_the_same_name_has_everything_embedded_again(model):
    def embedded():
        with closing(embedding_source("", model.config).load(Library())) as meanings:
            return meanings.embedded

    first, again = embedded(), embedded()
    model.sign = -1
    assert (again, embedded()) == (0, first) and first


async def test_a_reload_takes_up_a_new_key_and_says_that_another_model_needs_a_restart(model):
    config, key = json.loads(model.config.read_text()), "Zq7-new-key"
    async with serving(model, config=(file := ConfigFile(model.config, None))) as rig:
        config["upstreams"]["own"]["key_file"] = "own.key"
        config["upstreams"]["chat"] = {"url": rig.upstream.url}
        model.project.save("own.key", key)
        for name, waiting in (("thesaurus", ()), ("another", ("skill_embeddings",))):
            config["skill_embeddings"]["model"] = name
            model.project.save(file.path.name, config)
            rig.proxy.loaded.reload_config()
            assert rig.proxy.loaded.needs_restart == waiting
            assert await gets_skill(rig, [user(f"Reimburse purchase {len(name) * '!'}")])
            assert model.key == f"Bearer {key}" and key in rig.proxy.settings.secrets()


def test_an_upstream_for_embeddings_takes_no_turns(model):
    default = plain_upstream("http://127.0.0.1:1")
    assert configured(model.config, default)[0].upstreams == [default]


def test_authors_see_what_a_server_would_find(model):
    project = model.project
    project.save("skills/refund-order.md", REFUND.format("terret:\n  examples: {finds: Reimburse purchase}\n"))
    project.save("request.json", {"messages": ASKED})
    assert "This example fails" in project.run("check")
    assert "0 warnings" in project.run("check", "--config", "terret.yaml")
    assert "1 passed" in project.run("test", "--config", "terret.yaml")
    assert re.search("on meaning .*; given", project.run("explain", "request.json", "--config", "terret.yaml"))
    project.save("skills/reimburse.md", "---\ndescription: Reimburse a purchase.\n---\nPay.")
    assert project.run("check", "--config", "terret.yaml").count("answer the same requests") == 1


def test_a_server_that_refuses_stops_the_start(model):
    model.status = 401
    with pytest.raises(UserError, match="thesaurus cannot be loaded: the server answered 401"):
        embedding_source("", model.config).load(Library())


@pytest.fixture
def tiny_bert(tmp_path):
    tokenizers, safetensors = pytest.importorskip("tokenizers"), pytest.importorskip("safetensors.numpy")
    project, random = Project(tmp_path / "bert"), np.random.default_rng(0)
    project.save("config.json", {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2})
    project.save("modules.json", [{"type": "sentence_transformers.models.Transformer"}])
    project.save("1_Pooling/config.json", {"pooling_mode_cls_token": True})
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({chr(code): code for code in range(128)}, [], unk_token="?"))
    tokenizer.save(str(project.folder / "tokenizer.json"))
    shapes = {f"embeddings.{name}_embeddings.weight": (128, 8) for name in ("word", "position", "token_type")}
    layer = "encoder.layer.0"
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (8,), f"{name}.LayerNorm.bias": (8,)}
    attention = [f"attention.{name}" for name in ("self.query", "self.key", "self.value", "output.dense")]
    for name in (*attention, "intermediate.dense", "output.dense"):
        shapes |= {f"{layer}.{name}.weight": (8, 8), f"{layer}.{name}.bias": (8,)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    safetensors.save_file(weights, project.folder / "model.safetensors")
    return project


def test_a_model_in_a_folder_reads_both_ends_of_a_long_message(tiny_bert):
    with closing(EmbeddingSource(str(tiny_bert.folder)).load(Library())) as meanings:
        texts = [f"{start}{'x' * 99}{middle}{'x' * 99}{end}" for start, middle, end in ("aaa", "aba", "baa", "aab")]
        same, *others = meanings.model.embed(texts, hurried=True)
    assert [np.array_equal(same, other) for other in others] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", {"model_type": "qwen3"}, "only BERT and RoBERTa"),
        ("modules.json", [{"type": "Dense"}], "module Dense"),
        ("model.safetensors", "cut off", "header"),
    ],
)
def test_a_model_that_cannot_be_run_stops_the_start_with_the_cause(tiny_bert, name, content, cause):
    tiny_bert.save(name, content)
    with pytest.raises(UserError, match=cause):
        EmbeddingSource(str(tiny_bert.folder)).load(Library())
