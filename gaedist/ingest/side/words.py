"""Text of any script, cut into words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.side.files import TEXT

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""Scripts that put no spaces between words."""


def folded(text: pa.Array) -> pa.Array:
    """One spelling for text that differs only in case or in its Unicode form."""
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))


def words_of(text: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The words, and the text that each is from. Of unspaced scripts: letters, and pairs of them."""
    spaced = pc.replace_substring_regex(folded(text), r"[^\pL\pM\pN]+", " ")
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(spaced, UNSPACED + r"\pM*", r" \0 "))
    words = lists.flatten()
    is_word = pc.not_equal(words, "")
    owners, words = pc.list_parent_indices(lists).filter(is_word).to_numpy(), words.filter(is_word)
    is_letter = pc.match_substring_regex(words, f"^{UNSPACED}").to_numpy(zero_copy_only=False)
    firsts = np.flatnonzero(is_letter[:-1] & is_letter[1:] & (owners[:-1] == owners[1:]))
    pairs = pc.binary_join_element_wise(words.take(firsts), words.take(firsts + 1), pa.scalar("", TEXT))
    return np.concatenate([owners, owners[firsts]]), pa.concat_arrays([words, pairs])
