"""Tiny models with random weights, saved as transformers saves real ones; and files from the hub."""

import json

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, decoders, models

PIECES = ["<unk>", "<pad>", "▁a", "▁the", "▁to", "s", "ing", ".", "▁да", "▁но", "ж", "▁é", "▁2"]


def save_parakeet(folder):
    vocabulary = Tokenizer(
        models.BPE({piece: i for i, piece in enumerate([*PIECES, "<blank>"])}, [], unk_token="<unk>")
    )
    vocabulary.decoder = decoders.Metaspace()
    tokenizer = transformers.ParakeetTokenizer(
        tokenizer_object=vocabulary, unk_token="<unk>", pad_token="<pad>", extra_special_tokens=["<blank>"]
    )
    transformers.ParakeetProcessor(transformers.ParakeetFeatureExtractor(), tokenizer).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "subsampling_conv_channels": 8}
    config = transformers.ParakeetTDTConfig(
        encoder_config={"num_hidden_layers": 2, "initializer_range": 0.3, **sizes},
        vocab_size=len(PIECES) + 1,
        blank_token_id=len(PIECES),
        pad_token_id=1,
        decoder_hidden_size=32,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    model = transformers.ParakeetForTDT(config)
    model.joint.head.bias.data[config.vocab_size] = -100  # every step advances, so transformers' search ends
    model.generation_config.decoder_start_token_id = config.blank_token_id
    model.generation_config.suppress_tokens = list(range(config.vocab_size, config.vocab_size + 5))
    model.save_pretrained(folder)
    return folder


def save_wav2vec2(folder):
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(["<pad>", "<unk>", *"|ABЖ"])}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", bos_token=None, eos_token=None)
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(folder)
    config = transformers.Wav2Vec2Config(
        vocab_size=6, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32, conv_dim=[8] * 7
    )
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.weight.data[5] = 2 * model.lm_head.weight.data[3]  # Ж wins wherever A would
    model.save_pretrained(folder)
    return folder


def need_hub():
    try:
        hf_hub_download("openai/whisper-tiny", "config.json")
    except OSError:
        pytest.skip("needs the Hugging Face hub")
