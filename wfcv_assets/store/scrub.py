"""Find damage that left a file's size and modification time as they were."""

from contextlib import suppress

from wfcv_assets.graph import Asset, lineage
from wfcv_assets.project import Project
from wfcv_assets.store.files import digest, read_json


def scrub(project: Project, experiments: list[str]) -> None:
    """Read all that these experiments rest on, and leave each damaged file due to be rebuilt."""
    assets = {a for name in experiments for a in lineage(project.graph, Asset(name, "report"))}
    folders = {project.home / f"{asset.kind}s" / asset.owner for asset in assets}
    records = {path: read_json(path) for folder in folders for path in folder.rglob("*.json")}
    for fit in {key for record in records.values() for key in record.get("fits", [])}:
        manifest = project.fits_folder / fit / "manifest.json"
        records[manifest] = read_json(manifest)
    digests: dict[tuple[int, int], str] = {}
    for path, record in records.items():
        for name, (_, _, recorded) in record.get("files", {}).items():
            with suppress(FileNotFoundError):
                stat = (file := path.parent / name).stat()
                if (inode := (stat.st_dev, stat.st_ino)) not in digests:
                    digests[inode] = digest(file.read_bytes())
                if digests[inode] != recorded:
                    file.touch()  # a new time makes every check read it, through any of its links
