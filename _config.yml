title: ESA
author: the ESA project
copyright: "2026"
only_build_toc_files: true
# only_build_toc_files misses hidden folders, such as .venv.
exclude_patterns: [".*", "**/.*", venv, _build]
execute:
  execute_notebooks: "off"
bibtex_bibfiles: [book/refs.bib]
parse:
  myst_enable_extensions: [dollarmath, colon_fence]
sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx-mathjax-offline]
  local_extensions:
    tools.book: .
  config:
    html_title: "ESA: learning in batches, under a long tail"
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_context: {default_mode: auto}
    html_js_files: [book.js]
    html_search_scorer: tools/book/scorer.js
    nb_render_markdown_format: myst
    copybutton_exclude: .c1  # A comment would break the command in zsh.
    html_theme_options:
      home_page_in_toc: true
      navbar_persistent: []  # The sidebar has a search box already.
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: code
    myst_heading_anchors: 3
    bibtex_reference_style: author_year
    bibtex_default_style: plain
