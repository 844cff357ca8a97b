format: jb-book
root: notebooks/verdict
parts:
  - caption: The problem
    chapters:
      - file: notebooks/quickstart
      - file: notebooks/forgetting
      - file: notebooks/splits
  - caption: The method
    chapters:
      - file: notebooks/method
      - file: notebooks/own_loop
      - file: notebooks/readings
  - caption: The baselines
    chapters:
      - file: book/methods
        sections:
          - glob: book/methods/*
      - file: notebooks/baselines
      - file: book/recipes
      - file: notebooks/tuning
  - caption: The tables
    chapters:
      - file: notebooks/table1
      - file: notebooks/table3
      - file: notebooks/backbones
      - file: notebooks/differences
  - caption: Ablations
    chapters:
      - file: notebooks/table2
      - file: notebooks/ablation_loss
      - file: notebooks/ablation_experts
      - file: notebooks/ablation_setting
  - caption: Past the poster
    chapters:
      - file: notebooks/beyond
      - file: notebooks/rivals
      - file: notebooks/protocols
      - file: notebooks/lake
  - caption: Your own data and method
    chapters:
      - file: book/own_images
      - file: book/command
      - file: book/review
      - file: notebooks/learn
      - file: notebooks/predict
      - file: notebooks/your_method
      - file: book/other_frameworks
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/running
      - file: book/sweeps
      - file: book/api
      - file: book/formats
      - file: book/limits
      - file: book/speed
      - file: book/checks
      - file: book/contributing
      - file: book/bibliography
