from pathlib import Path

from .train_util import DatasetGroup, DreamBoothDataset


def generate_dataset_group_by_blueprint(directories):
    return DatasetGroup([DreamBoothDataset(directory) for directory in directories])


def generate_dreambooth_subsets_config_by_subdirs(parent):
    return [str(child) for child in Path(parent).iterdir() if child.is_dir()]
