version: 2
project_name: h5

before:
  hooks:
    # Vendoring is used only to collect the dependencies' licences.
    - go mod vendor -o .licenses
    - sh -c 'cp "$(go env GOROOT)/LICENSE" .licenses/go.txt'

builds:
  - &program
    id: h5
    binary: h5
    main: ./cmd/h5
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true] # h5 --version prints the tag
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: heat
    binary: heat
    main: ./examples/heat

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - "*.md"
      - docs
      - examples/heat/main.go
      - src: .licenses/**/{LICENSE,License,COPYING,NOTICE,PATENTS}*
        dst: licenses
      - src: .licenses/go.txt
        dst: licenses/go.txt
      - src: internal/view/bundle/licenses.txt
        dst: licenses/viewer.txt

changelog:
  disable: true
