package format

import (
	"bytes"
	"testing"
)

func TestARegionWithoutAnEndSurvivesRetargeting(t *testing.T) {
	endless := Selection{Kind: SelectHyperslab, Rank: 1, Start: []int{1}, Stride: []int{4}, Count: []int{Unlimited}, Block: []int{2}}
	region := AppendSelection(make([]byte, 8), endless)
	narrow := append([]byte{refRegion, 0, 2, 96, 0}, region...)
	moved, err := RetargetRef(nil, narrow, func(addr int) (int, error) { return addr << 32, nil })
	if err != nil || !bytes.HasSuffix(moved, region) {
		t.Fatalf("retargeted as %v, %v", moved, err)
	}
	ref, err := DecodeRef(moved, func(int) ([]int, error) { return []int{10}, nil })
	if err != nil || ref.Addr != 96<<32 || ref.Region.Len() != 5 {
		t.Errorf("decoded as %+v, %v", ref, err)
	}
}
