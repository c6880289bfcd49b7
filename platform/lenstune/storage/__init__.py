"""Files on S3-compatible storage, behind the same `Path` as those on a disk."""
