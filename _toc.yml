format: jb-book
root: notebooks/verdict
parts:
  - caption: The problem
    chapters:
      - file: notebooks/quickstart
      - file: notebooks/splits
  - caption: The method
    chapters:
      - file: notebooks/method
      - file: notebooks/readings
  - caption: The baselines
    chapters:
      - file: book/methods
        sections:
          - file: book/methods/joint
          - file: book/methods/finetune
          - file: book/methods/er
          - file: book/methods/er_balanced
          - file: book/methods/ewc
          - file: book/methods/rwalk
          - file: book/methods/icarl
          - file: book/methods/gdumb
          - file: book/methods/bic
          - file: book/methods/derpp
          - file: book/methods/rm
          - file: book/methods/clser
          - file: book/methods/esa
          - file: book/methods/esa_plus
          - file: book/methods/slda
          - file: book/methods/slda_small
          - file: book/methods/slda_wide
      - file: notebooks/baselines
      - file: book/recipes
      - file: notebooks/tuning
  - caption: The tables
    chapters:
      - file: notebooks/table1
      - file: notebooks/table3
      - file: notebooks/backbones
  - caption: Ablations
    chapters:
      - file: notebooks/table2
      - file: notebooks/ablation_loss
      - file: notebooks/ablation_experts
      - file: notebooks/ablation_setting
  - caption: Past the poster
    chapters:
      - file: notebooks/beyond
  - caption: Your own data and method
    chapters:
      - file: book/own_images
      - file: notebooks/learn
      - file: notebooks/predict
      - file: notebooks/your_method
      - file: book/other_frameworks
  - caption: Reference
    chapters:
      - file: book/running
      - file: book/sweeps
      - file: book/api
      - file: book/formats
      - file: book/limits
      - file: book/speed
      - file: book/checks
      - file: book/contributing
      - file: book/bibliography
