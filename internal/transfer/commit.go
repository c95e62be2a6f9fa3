package transfer

// Commit, on all ranks, publishes every change to the file called name. It is exclusive.
func (e *Engine) Commit(op, name string, closing bool) error {
	s, c := e.store, e.comm
	var changed [1]int
	if s.Writable() && (s.Wrote() || len(e.changed) > 0 || e.graph.Dirty() || s.Owed(closing)) {
		changed[0] = 1
	}
	if err := c.Agree(op, name, s.Err(), changed[:], nil); err != nil || changed[0] == 0 {
		return err
	}
	if err := e.Settle(); err != nil {
		return err
	}
	collections := [1]int{len(e.heaps.litter.made)}
	if err := c.Agree(op, name, s.FinishWrites(closing), collections[:], nil); err != nil {
		return err
	}
	removed := e.graph.Removed()
	if collections[0] > 0 && !e.alone() {
		if err := e.poolLitter(removed); err != nil {
			return s.Fail(err)
		}
	}
	for dataset := range removed {
		e.reservations.drop(s, dataset)
	}
	if closing {
		e.reservations.prune(s, 0)
	} else {
		e.reservations.prune(s, keptReservations)
	}
	var err error
	if c.Rank() == 0 {
		e.heaps.writeShared()
		if err = s.Fail(e.freeValues(removed)); err == nil {
			err = s.Fail(e.graph.Commit())
		}
		if err == nil {
			err = s.Commit(closing)
		}
	}
	dropped := [1]int{vote(e.dropped.Load() != nil)}
	if err := c.Agree(op, name, err, dropped[:], nil); err != nil || closing {
		return err
	}
	if _, err := s.ShareSpace(nil); err != nil {
		return s.Fail(err)
	}
	s.Committed()
	e.graph.Reset()
	e.Reset()
	if dropped[0] > 0 {
		return c.Agree(op, name, e.Dropped(), nil, nil)
	}
	return nil
}

// Dropped returns, once, why this rank has left writes out. A commit that does not close shares that itself.
func (e *Engine) Dropped() error {
	if err := e.dropped.Swap(nil); err != nil {
		return *err
	}
	return nil
}
