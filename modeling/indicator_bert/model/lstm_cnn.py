"""The first paper's network without BERT: a BiLSTM over the sentence, and a CNN over the indicator."""

import torch
from torch import nn

from .configuration_indicator_bert import IndicatorBertConfig
from .heads import pool_max, pool_mean

HIDDEN_SIZE = 400
WORD_DROPOUT = 0.4


class LstmCnn(nn.Module):
    """Computes the pooled vectors that `sources` names. Without an indicator, the CNN reads the sentence."""

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__()
        vocab_size, embedding_size = config.encoder_config.vocab_size, config.encoder_config.hidden_size
        # The attribute names are weight names in saved checkpoints.
        self.embeddings = nn.ModuleDict({"word_embeddings": nn.Embedding(vocab_size, embedding_size)})
        self.prepare = nn.Sequential(nn.LayerNorm(embedding_size), nn.Dropout(WORD_DROPOUT))
        self.sources = []
        if "lstm" in config.network:
            self.onward = nn.LSTM(embedding_size, HIDDEN_SIZE // 2, batch_first=True)
            self.backward = nn.LSTM(embedding_size, HIDDEN_SIZE // 2, batch_first=True)
            self.sources += ["first", "second", "sentence"]
        if "cnn" in config.network:
            self.convolution = nn.Conv1d(embedding_size, HIDDEN_SIZE, kernel_size=3, padding=1)
            self.sources += ["phrases"]

    def get_input_embeddings(self) -> nn.Module:
        """Return the word embedding table."""
        return self.embeddings["word_embeddings"]

    def forward(
        self,
        embeddings: torch.Tensor,
        attention_mask: torch.Tensor,
        head_mask: torch.Tensor,
        tail_mask: torch.Tensor,
        indicator_mask: torch.Tensor | None,
    ) -> dict[str, torch.Tensor]:
        """Map `embeddings` of shape `(batch, tokens, size)` to vectors of shape `(batch, HIDDEN_SIZE)`."""
        embeddings, pooled = self.prepare(embeddings), {}
        if "sentence" in self.sources:
            sentence_mask = attention_mask if indicator_mask is None else indicator_mask.cumsum(dim=1) == 0
            inputs, (mask, head_mask, tail_mask) = _select_tokens(embeddings, sentence_mask, head_mask, tail_mask)
            # Packed sequences are several times slower on a CPU than two passes with trailing padding.
            backward_states = _reverse_tokens(self.backward(_reverse_tokens(inputs, mask))[0], mask)
            states = torch.cat([self.onward(inputs)[0], backward_states], dim=-1)
            pooled["first"], pooled["second"] = pool_mean(states, head_mask), pool_mean(states, tail_mask)
            pooled["sentence"] = pool_max(states, mask)
        if "phrases" in self.sources:
            inputs, (mask,) = _select_tokens(embeddings, attention_mask if indicator_mask is None else indicator_mask)
            pooled["phrases"] = pool_max(self.convolution(inputs.mT).mT, mask).tanh()
        return pooled


def _select_tokens(
    embeddings: torch.Tensor, selection: torch.Tensor, *masks: torch.Tensor
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Left-align and zero-pad the selected tokens. Return them, with `selection` and `masks` reordered alike."""
    selection = selection.long()
    indices = selection.argsort(dim=1, descending=True, stable=True)[:, : int(selection.sum(dim=1).max())]
    reordered_masks = [mask.gather(1, indices) for mask in (selection, *masks)]
    return _gather_tokens(embeddings, indices) * reordered_masks[0].unsqueeze(-1), reordered_masks


def _reverse_tokens(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    length = mask.shape[1]
    indices = (mask.sum(dim=1, keepdim=True) - 1 - torch.arange(length, device=mask.device)) % length
    return _gather_tokens(states, indices)


def _gather_tokens(states: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return states.gather(1, indices.unsqueeze(-1).expand(-1, -1, states.shape[-1]))
