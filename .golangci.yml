version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - unconvert
  settings:
    misspell:
      ignore-rules: [hyperslab]
formatters:
  enable:
    - gofmt
