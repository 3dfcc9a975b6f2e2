site_name: erc_graph
site_dir: build/site
theme: readthedocs
exclude_docs: "*.py"
validation:
  links:
    not_found: info  # some lead to the repository's own files; the tests check them all
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            merge_init_into_class: true
            docstring_options: {warn_missing_types: false}
