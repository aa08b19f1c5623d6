title: aoemf
author: The aoemf authors
copyright: "2027"
execute:
  execute_notebooks: "off"  # papermill has run them
parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]
bibtex_bibfiles: [references.bib]
sphinx:
  config:
    # Jupyter Book's own list, less sphinx_thebe, whose script raises an error on every page.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_book_theme
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinxcontrib.bibtex
      - aoemf_book.tooling.sphinx_extension
    bibtex_reference_style: author_year
    html_extra_path: [CITATION.cff]
    html_context: {default_mode: auto}
    autodoc_default_options: {members: true, member-order: bysource}
    autodoc_typehints: none
    default_role: code
    napoleon_use_ivar: true
    toc_object_entries_show_parents: hide
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    myst_heading_anchors: 2
    html_theme_options:
      navbar_persistent: []  # the sidebar has the search box
      use_download_button: true
