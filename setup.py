"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
config = parser["DEFAULT"]
extras = {name: config[f"{name}_requirements"].split() for name in ("paper", "onnx", "video", "dev")}
extras["dev"] += extras["paper"] + extras["onnx"] + extras["video"]


class BuildWithFiles(build_py):
    """Copy the manifest and the table notebooks into the package; an editable install reads them in place."""

    def run(self) -> None:
        super().run()
        package = Path(self.build_lib, "simkt")
        self.mkpath(str(package / "tables"))
        self.copy_file("data_manifest.yaml", str(package))
        for notebook in Path("nbs/tables").glob("*.ipynb"):
            self.copy_file(str(notebook), str(package / "tables"))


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
    package_dir={"": "."},  # an editable install then puts the checkout on the path, with tests.fixtures
    packages=find_packages(include=["simkt", "simkt.*"]),
    package_data={"simkt": ["py.typed", "assets/*"]},
    cmdclass={"build_py": BuildWithFiles},
    install_requires=config["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": config["console_scripts"].split()},
)
