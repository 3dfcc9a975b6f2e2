"""One source from several: the files of a folder, or the sheets of a workbook."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .columns import Columns, match_columns
from .source import Source, listing
from .vectors import in_column_order


def concatenate(parts: dict[str, Source], columns: Columns) -> Source:
    """Columns that have one meaning become one, under the first part's name for it."""
    spelling: dict[str, str] = {}
    for part in parts.values():
        where = part.table.index[0][0]
        matched = match_columns(part.table.columns, columns, where)
        names = {name: spelling.setdefault(role, name) for role, name in matched.items()}
        part.table = part.table.rename(columns=names)
    sources = list(parts.values())
    files = [file for part in sources for file in part.files]
    whole = Source(
        pd.concat(p.table for p in sources), sources[0].name, sources[0].classes, files=files
    )
    for role in {role for part in sources for role in part.implied}:
        own = [(part.implied.get(role), pd.Series("", part.table.index)) for part in sources]
        filled = [blank if cells is None else cells for cells, blank in own]
        whole.implied[role] = None if all(cells is None for cells, _ in own) else pd.concat(filled)
    for modality in sorted({modality for part in sources for modality in part.vectors}):
        widths = {
            s: p.vectors[modality].shape[1] for s, p in parts.items() if modality in p.vectors
        }
        if len(set(widths.values())) > 1 or len(widths) < len(parts):
            found = listing(f"{split} {widths.get(split, 'none')}" for split in parts)
            raise InputError(
                f"{Path(where).parent}: the widths of the {modality} vectors differ ({found}); "
                "give every split the same features"
            )
        headers = [part.vector_names.get(modality, []) for part in sources]
        header = whole.vector_names[modality] = next(filter(None, headers), [])
        ordered = [
            in_column_order(part.vectors[modality], own, header, f"the {split} split's {modality}")
            for (split, part), own in zip(parts.items(), headers, strict=True)
        ]
        whole.vectors[modality] = np.concatenate([np.asarray(each) for each in ordered])
    return whole
