"""The starts of programs that need a tokenizer or a language model. Nothing is downloaded."""

from helpers import clean

TOKENIZER = clean("""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    torch.manual_seed(0)
    WORDS = ["<pad>", "</s>", "<s>", "user", "bot", *"abcdefgh"]
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "h"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", bos_token="<s>", padding_side="right"
    )
""")
CAUSAL = TOKENIZER + clean("""
    config = transformers.LlamaConfig(
        vocab_size=13, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    model = transformers.LlamaForCausalLM(config)
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
""")
ENCODER = TOKENIZER + clean("""
    config = transformers.BertConfig(
        vocab_size=13, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.5
    )
    model = transformers.BertModel(config).eval()
""")
CHAT = TOKENIZER + clean("""
    with_bos = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 2)])
    tokenizer.backend_tokenizer.post_processor = with_bos
    tokenizer.chat_template = (
        "{{ bos_token }}{% for each in messages %} {{ each.role }} {{ each.content }}{% endfor %}"
        "{% if add_generation_prompt %} bot{% endif %}"
    )
    tokenizer.save_pretrained("Llama-3-tiny")
    tokenizer = transformers.AutoTokenizer.from_pretrained("Llama-3-tiny")
    chat = [{"role": "user", "content": "a b"}]
""")
