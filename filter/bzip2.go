package filter

import (
	"bytes"
	"compress/bzip2"
)

var bzip2Kind = kind{
	name: "bzip2",
	decode: func(dst, src []byte, _ *stage, _ *Scratch) ([]byte, error) {
		return readAll(dst, bzip2.NewReader(bytes.NewReader(src)))
	},
}
