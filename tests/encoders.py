"""Tiny random-weight Hugging Face models, saved to folders, so that tests need no network."""

import string

import torch
import transformers as hf

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}


def save_text_encoder(folder, seed=0, family="bert", **settings):
    """A three-layer model that reads letter by letter and has 34 positions."""
    letters = string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *"!?.,"]
    tokens += [f"##{letter}" for letter in letters]
    hf.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"vocab_size": len(tokens), "num_hidden_layers": 3, "pad_token_id": 0}
    if family == "t5":
        sizes |= {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_heads": 2, "num_layers": 3}
    else:
        sizes |= {**SIZES, "max_position_embeddings": 34}
    torch.manual_seed(seed)
    hf.AutoModel.from_config(hf.AutoConfig.for_model(family, **sizes | settings)).save_pretrained(
        folder
    )
    return folder


def save_speech_encoder(folder, family="whisper"):
    if family == "whisper":
        shape = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in shape.items()}
        model, processor = hf.WhisperModel(hf.WhisperConfig(d_model=16, **sizes)), "Whisper"
    elif family == "ast":  # its window is 3.2 s
        config = hf.ASTConfig(**SIZES, num_hidden_layers=1, max_length=320)
        hf.ASTModel(config).save_pretrained(folder)
        hf.ASTFeatureExtractor(max_length=320).save_pretrained(folder)
        return folder
    else:
        config = hf.Wav2Vec2Config(**SIZES, num_hidden_layers=1, conv_dim=(8,) * 7)
        model, processor = hf.Wav2Vec2Model(config), "Wav2Vec2"
    model.save_pretrained(folder)
    getattr(hf, f"{processor}FeatureExtractor")().save_pretrained(folder)
    return folder


def save_image_encoder(folder, family="vit"):
    config = hf.AutoConfig.for_model(family, **SIZES, num_hidden_layers=1, image_size=32)
    options = {"add_pooling_layer": False} if family == "vit" else {}
    hf.AutoModel.from_config(config, **options).save_pretrained(folder)
    hf.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    return folder
