"""A dataset's CITATION.cff and its Croissant metadata, for repositories and search engines."""

import json
from contextlib import suppress
from typing import Any

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from lfrig.decode.manifest import Manifest

MARK = "Written by lfrig from rig.toml, and rewritten at each build."
"""A file without this is the lab's own, and is left alone."""

_CROISSANT_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _CROISSANT_TERMS.split()}
PAIR_FIELDS = {
    "name": "The pair's name.",
    "path": "Its HDF5 file.",
    "split": "train, validation or test.",
    "tags": "With commas between.",
    "note": "The operator's note.",
}


def description_of(manifest: Manifest) -> str:
    text = "Light fields, each paired with an aligned high-resolution picture of the same scene through the same lens."
    if simulated := sum(pair.simulated for pair in manifest.pairs):
        text += f" {simulated} of the {len(manifest.pairs)} pairs are simulated: no camera took them."
    return f"{manifest.credits.description} {text}".strip()


def citation_file(manifest: Manifest) -> str | None:
    """Citation File Format 1.2. None without authors, whom it requires."""
    credits = manifest.credits
    if not credits.authors:
        return None
    identifier = _spdx_identifier(credits.licence)
    terms = f" Licence: {credits.licence}" if credits.licence and not identifier else ""
    fields = {
        "cff-version": "1.2.0",
        "type": "dataset",
        "message": f"Please cite: {credits.citation}" if credits.citation else "Please cite this dataset as below.",
        "title": credits.title,
        "abstract": description_of(manifest) + terms,
        "authors": [_author(name) for name in credits.authors],
        "license": identifier,
        "version": credits.version,
        "url": credits.url,
    }
    # A JSON value is valid YAML, whatever the lab typed.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items() if value]
    return "\n".join([f"# {MARK}", *lines, ""])


def croissant_file(manifest: Manifest) -> str:
    """Croissant 1.0: a file object for each pair, and one record set that lists them with their splits."""
    credits = manifest.credits
    identifier = _spdx_identifier(credits.licence)
    files = [
        {
            "@type": "cr:FileObject",
            "@id": f"file-{number}",
            "name": f"file-{number}",
            "contentUrl": pair.path,
            "contentSize": f"{pair.size_bytes} B",
            "encodingFormat": "application/x-hdf5",
            "sha256": pair.sha256,
        }
        for number, pair in enumerate(manifest.pairs, 1)
    ]
    metadata = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "comment": MARK,
        "name": credits.title,
        "description": description_of(manifest),
        "creator": [
            {"@type": "sc:Person" if "," in name else "sc:Organization", "name": name} for name in credits.authors
        ],
        "license": f"https://spdx.org/licenses/{identifier}.html" if identifier else credits.licence,
        "citeAs": credits.citation,
        "version": credits.version,
        "url": credits.url,
        "distribution": files,
        "recordSet": [_record_set(manifest)] if manifest.pairs else [],
    }
    return json.dumps({key: value for key, value in metadata.items() if value}, indent=2, ensure_ascii=False) + "\n"


def _record_set(manifest: Manifest) -> dict[str, Any]:
    fields = [
        {"@type": "cr:Field", "@id": f"pairs/{name}", "name": name, "description": text, "dataType": "sc:Text"}
        for name, text in PAIR_FIELDS.items()
    ]
    rows = [pair.model_dump() | {"tags": ",".join(pair.tags)} for pair in manifest.pairs]
    return {
        "@type": "cr:RecordSet",
        "@id": "pairs",
        "name": "pairs",
        "key": {"@id": "pairs/name"},
        "field": fields,
        "data": [{f"pairs/{name}": row[name] for name in PAIR_FIELDS} for row in rows],
    }


def _author(name: str) -> dict[str, str]:
    """Only a comma says which part is the family name. Any other name is cited whole."""
    family, comma, given = name.partition(",")
    return {"family-names": family.strip(), "given-names": given.strip()} if comma else {"name": name}


def _spdx_identifier(licence: str) -> str | None:
    """Of "CC BY 4.0" too. None for any other terms."""
    with suppress(InvalidLicenseExpression):
        return str(canonicalize_license_expression("-".join(licence.split())))
    return None
