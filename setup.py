"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
config = parser["DEFAULT"]
extras = {name: config[f"{name}_requirements"].split() for name in ("paper", "onnx", "dev")}
extras["dev"] += extras["paper"] + extras["onnx"]

setup(
    name=config["lib_name"],
    version=config["version"],
    description=config["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=config["author"],
    keywords=config["keywords"],
    license="Apache-2.0",
    python_requires=f">={config['min_python']}",
    packages=find_packages(include=["simkt", "simkt.*"]),
    package_data={"simkt": ["py.typed", "assets/*"]},
    install_requires=config["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": config["console_scripts"].split()},
)
