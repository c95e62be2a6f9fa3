package splash_test

import (
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/splash"
)

func TestReserveGlobalMakesRoomForAppendsAndNoMore(t *testing.T) {
	base := filepath.Join(t.TempDir(), "run")
	onRanks(t, 2, func(c *comm.Comm) {
		out := must(splash.OpenParallel(c, base, splash.ModeCreate, splash.Options{File: noSync}))
		try(splash.ReserveGlobal[int32](out, 7, "d", 2, xyz(3, 2, 1)))
		two := count[int32](1+10*c.Rank(), 2)
		try(splash.AppendAt(out, 7, "d", two, whole, xyz(c.Rank(), c.Rank(), 0)))
		fails(splash.AppendAt(out, 7, "d", two, whole, xyz(2, 0, 0)), h5.ErrRange)
		try(out.Close())
	})
	f := must(h5.Open(base + "_7.h5"))
	d := must(f.OpenDataset("data/7/d"))
	equal(d.Shape(), []int{2, 3})
	equal(must(h5.Read[any](d)), []any{int32(1), int32(2), int32(0), int32(0), int32(11), int32(12)})
	try(f.Close())
}
