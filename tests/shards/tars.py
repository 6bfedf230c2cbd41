"""Make tars, and read them with the real webdataset."""

import io
import tarfile
import warnings


def tar(members, format=tarfile.USTAR_FORMAT):
    """`members` is a dict, or pairs, of name and bytes."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(data), 1.5  # a fraction gives each file a PAX record, as TarWriter does
            archive.addfile(header, io.BytesIO(data))
    return out.getvalue()


def as_webdataset_reads(data):
    """The samples that it yields, and whether it then raises."""
    from webdataset.tariterators import group_by_keys, tar_file_expander

    samples = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for sample in group_by_keys(tar_file_expander([{"url": "", "stream": io.BytesIO(data)}])):
                samples.append(sample)
    except (tarfile.TarError, ValueError):
        return samples, True
    return samples, False
