"""Labels, padding, masks and chat templates, on tiny random models."""

import pytest
import torch
import transformers
from harness import edit, prove
from helpers import clean
from tiny_language import CAUSAL, CHAT, ENCODER

from flake8_mlbugs.queries.values.tokens.families import family_named

COUNTING = CAUSAL + clean("""
    ids = torch.arange(5, 13)[None]
    for _ in range(25):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    ahead = int(model(ids).logits[0, 2].argmax() - ids[0, 2])
""")


def test_labels_shifted_twice_teach_the_token_after_the_next():
    twice = edit(COUNTING, "model(ids, labels=ids)", "model(ids[:, :-1], labels=ids[:, 1:])")
    buggy, fixed = prove("MLB301", twice, COUNTING)
    assert (buggy["ahead"], fixed["ahead"]) == (2, 1)


def test_labels_never_shifted_teach_copying():
    by_hand = "torch.nn.functional.cross_entropy(model(ids).logits.transpose(1, 2), ids)"
    buggy, _ = prove("MLB301", edit(COUNTING, "model(ids, labels=ids).loss", by_hand), COUNTING)
    assert buggy["ahead"] == 0


def test_padding_in_the_labels_changes_the_loss():
    padded = CAUSAL + clean("""
        def loss_at(length):
            batch = tokenizer(["a b c"], padding="max_length", max_length=length, return_tensors="pt")
            labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
            return model(**batch, labels=labels).loss.item()

        change = abs(loss_at(3) - loss_at(30))
    """)
    buggy, fixed = prove("MLB302", edit(padded, "labels=labels", 'labels=batch["input_ids"]'), padded)
    assert buggy["change"] > 1e-2 > 1e-5 > fixed["change"]


REPLIES = CAUSAL + clean("""
    tokenizer.pad_token = tokenizer.eos_token
    rows = []
    for row in [{"task": "a", "reply": "b c"}, {"task": "d", "reply": "e f g"}]:
        prompt = tokenizer.encode(row["task"], add_special_tokens=False)
        reply = tokenizer.encode(row["reply"], add_special_tokens=False) + [tokenizer.eos_token_id]
        rows.append({"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply})
    batch = transformers.DataCollatorForSeq2Seq(tokenizer)(rows)
    for _ in range(25):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    stops = model(torch.tensor([[5, 6, 7]])).logits[0, -1].softmax(-1)[tokenizer.eos_token_id].item()
""")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "ForSeq2Seq(tokenizer)(rows)",
            'ForLanguageModeling(tokenizer, False)([{"input_ids": row["input_ids"]} for row in rows])',
        ),
        (" + [tokenizer.eos_token_id]", ""),
    ],
    ids=["masked as padding", "never appended"],
)
def test_with_no_eos_label_the_model_does_not_stop(old, new):
    buggy, fixed = prove("MLB303", edit(REPLIES, old, new), REPLIES)
    assert buggy["stops"] < 0.05 < 0.5 < fixed["stops"]


def test_the_collator_forgets_the_masked_prompt():
    collated = CAUSAL + clean("""
        prompt, reply = tokenizer.encode("a b"), tokenizer.encode("c d")
        row = {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}
        labels = transformers.DataCollatorForSeq2Seq(tokenizer)([row])["labels"][0].tolist()
    """)
    rebuilt = edit(collated, "ForSeq2Seq(tokenizer)", "ForLanguageModeling(tokenizer, mlm=False)")
    buggy, fixed = prove("MLB304", rebuilt, collated)
    assert (buggy["labels"], fixed["labels"]) == ([5, 6, 7, 8], [-100, -100, 7, 8])


LEAK = """
    import torch
    from torch import nn
    from torch.nn.functional import scaled_dot_product_attention

    torch.manual_seed(0)
    x, layer = torch.randn(1, 4, 8, requires_grad=True), nn.MultiheadAttention(8, 2, batch_first=True)
    past = torch.ones(4, 4, dtype=torch.bool).tril()
    future = ~past
    out = {}
    leak = torch.autograd.grad(out[0, 1].sum(), x)[0][0, 2:].abs().sum().item()
"""


@pytest.mark.parametrize(
    ("call", "wrong", "right"),
    [
        ("layer(x, x, x, attn_mask={})[0]", "past", "future"),
        ("scaled_dot_product_attention(x, x, x, {})", "future", "past"),
        ("scaled_dot_product_attention(x, x, x, {})", "past.float()", "past"),
    ],
)
def test_the_wrong_polarity_lets_the_future_in(call, wrong, right):
    buggy, fixed = prove("MLB305", LEAK.format(call.format(wrong)), LEAK.format(call.format(right)))
    assert buggy["leak"] != 0 == fixed["leak"]


EMBEDDING = ENCODER + clean("""
    def embed(texts):
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        states = model(batch["input_ids"], attention_mask=batch["attention_mask"]).last_hidden_state
        real = batch["attention_mask"][..., None]
        return (states * real).sum(1) / real.sum(1)

    change = (embed(["a b", "c d"])[0] - embed(["a b", "c d e f g"])[0]).abs().max().item()
""")


def test_with_no_mask_a_text_depends_on_its_batch():
    buggy, fixed = prove("MLB306", edit(EMBEDDING, ', attention_mask=batch["attention_mask"]', ""), EMBEDDING)
    assert buggy["change"] > 1e-2 > 1e-4 > fixed["change"]


@pytest.mark.parametrize("pooled", ["states.mean(1)", "states[:, -1]"])
def test_pooled_padding_makes_a_text_depend_on_its_batch(pooled):
    buggy, fixed = prove("MLB307", edit(EMBEDDING, "(states * real).sum(1) / real.sum(1)", pooled), EMBEDDING)
    assert buggy["change"] > 1e-2 > 1e-4 > fixed["change"]


def test_the_bos_comes_twice():
    once = CHAT + clean("""
        text = tokenizer.apply_chat_template(chat, tokenize=False)
        starts = tokenizer(text, add_special_tokens=False)["input_ids"].count(tokenizer.bos_token_id)
    """)
    buggy, fixed = prove("MLB308", edit(once, ", add_special_tokens=False", ""), once)
    assert (buggy["starts"], fixed["starts"]) == (2, 1)


def test_with_no_generation_prompt_the_model_writes_the_header():
    opened = (
        CAUSAL
        + CHAT
        + clean("""
        whole = torch.tensor([tokenizer.encode("user a b bot c")])
        for _ in range(25):
            optimizer.zero_grad()
            model(whole, labels=whole).loss.backward()
            optimizer.step()
        model.eval()
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        answer = tokenizer.decode(model.generate(**prompt, max_new_tokens=1)[0, -1:])
    """)
    )
    buggy, fixed = prove("MLB309", edit(opened, "add_generation_prompt=True, ", ""), opened)
    assert (buggy["answer"], fixed["answer"]) == ("bot", "c")


def test_a_model_that_sees_the_future_predicts_noise():
    noise = """
        import torch
        import torch.nn.functional as F
        from torch import nn

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.words, self.head = nn.Embedding(4, 16), nn.Linear(16, 4)
                self.queries, self.keys = nn.Parameter(torch.randn(4, 16)), nn.Parameter(torch.randn(4, 16))

            def forward(self, ids):
                x = self.words(ids)
                x = F.scaled_dot_product_attention(x + self.queries, x + self.keys, x, is_causal=True)
                return self.head(x)

        torch.manual_seed(0)
        model = Model()
        optimizer = torch.optim.Adam(model.parameters(), 0.05)
        for _ in range(100):
            ids = torch.randint(4, (128, 5))
            loss = F.cross_entropy(model(ids[:, :-1]).transpose(1, 2), ids[:, 1:])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    """
    buggy, fixed = prove("MLB310", edit(noise, ", is_causal=True", ""), noise)
    assert buggy["loss"] < 0.7 < 1.3 < fixed["loss"]  # ln 4 is the least that can be had honestly


def test_is_causal_beside_a_cache_reads_only_the_first_token():
    cached = """
        import torch
        import torch.nn.functional as F

        def attend(x, past=None):
            keys = x if past is None else torch.cat([past, x], dim=1)
            return F.scaled_dot_product_attention(x, keys, keys, is_causal=past is None)

        x = torch.randn(1, 5, 8)
        last, whole = attend(x[:, 4:], x[:, :4])[0, 0], attend(x)[0, 4]
    """
    buggy, fixed = prove("MLB310", edit(cached, "is_causal=past is None", "is_causal=True"), cached)
    torch.testing.assert_close(buggy["last"], buggy["x"][0, 0])
    torch.testing.assert_close(fixed["last"], fixed["whole"])


def test_a_loss_that_ignores_the_count_grows_with_accumulation():
    trained = CAUSAL + clean("""
        class Own(transformers.Trainer):
            def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
                return model(**inputs, num_items_in_batch=num_items_in_batch).loss

        args = transformers.TrainingArguments(
            "out", per_device_train_batch_size=1, gradient_accumulation_steps=4, max_steps=1, logging_steps=1,
            save_strategy="no", report_to="none", use_cpu=True, disable_tqdm=True,
        )
        trainer = Own(model, args, train_dataset=[{"input_ids": [5, 6, 7], "labels": [5, 6, 7]}] * 4)
        trainer.train()
        norm = trainer.state.log_history[0]["grad_norm"]
    """)
    ignoring = edit(trained, ", num_items_in_batch=num_items_in_batch", "")
    buggy, fixed = prove("MLB311", ignoring, trained)
    assert buggy["norm"] == pytest.approx(4 * fixed["norm"], rel=1e-3)
    opted_out = edit(
        ignoring, "trainer.train()", "trainer.model_accepts_loss_kwargs = False\ntrainer.train()"
    )
    assert prove("MLB311", ignoring, opted_out)[1]["norm"] == pytest.approx(fixed["norm"], rel=1e-3)


def test_a_pad_id_of_zero_is_taken_for_missing():
    chosen = "tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id"
    buggy, fixed = prove(
        "MLB312",
        f"{CAUSAL}pad = tokenizer.pad_token_id or tokenizer.eos_token_id\n",
        f"{CAUSAL}pad = {chosen}\n",
    )
    assert (buggy["pad"], fixed["pad"]) == (1, 0)


@pytest.mark.parametrize(
    ("checkpoint", "name"),
    [
        ("bert-base-uncased", "Bert"),
        ("distilbert-base-uncased", "DistilBert"),
        ("google/electra-small", "Electra"),
        ("albert-base-v2", "Albert"),
        ("microsoft/deberta-v3-base", "DebertaV2"),
        ("roberta-base", "Roberta"),
        ("xlm-roberta-base", "XLMRoberta"),
        ("t5-small", "T5"),
        ("facebook/bart-base", "Bart"),
        ("gpt2", "GPT2"),
        ("Qwen/Qwen2.5-7B", "Qwen2"),
        ("google/gemma-2b", "Gemma"),
    ],
)
def test_families_agree_with_the_librarys_defaults(checkpoint, name):
    family, config = family_named(checkpoint), getattr(transformers, f"{name}Config")()
    zero = {each for each in ("pad", "bos", "eos") if getattr(config, f"{each}_token_id", None) == 0}
    assert zero == set(family.zero) - {"cls", "unk"}
    assert getattr(transformers, f"{name}Tokenizer").padding_side == family.side
