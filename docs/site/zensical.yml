# build.py adds the sidebar and the top-level names, and copies this file to _proc/, to which its paths are relative.
site_name: simkt
docs_dir: pages
site_dir: site
use_directory_urls: false
strict: true
validation:
  invalid_links: true
  invalid_link_anchors: true
extra_css: [docs/site/site.css]
theme:
  font: false
  features: [navigation.tabs, navigation.prune, navigation.footer, content.code.copy, search.highlight]
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
plugins:
  search: {}
  api-autonav:
    modules: [../simkt]
    nav_section_title: API
    api_root_uri: api
  mkdocstrings:
    handlers:
      python:
        paths: [..]
        options:
          show_if_no_docstring: true
          show_signature_annotations: true
          separate_signature: true
          show_source: false
          members_order: source
          merge_init_into_class: true
          filters: ["!^_"]
