package dtype

// Size implements [Type].
func (t Integer) Size() int { return t.Bytes }

// Size implements [Type].
func (t Float) Size() int { return t.Bytes }

// Size implements [Type].
func (t Bitfield) Size() int { return t.Bytes }

// Size implements [Type].
func (t Time) Size() int { return t.Bytes }

// Size implements [Type].
func (t Opaque) Size() int { return t.Bytes }

// Size implements [Type].
func (t Text) Size() int { return t.Bytes }

// Size implements [Type].
func (t Reference) Size() int { return t.Bytes }

// Size implements [Type].
func (t Complex) Size() int { return 2 * t.Part.Bytes }

// Size implements [Type].
func (t *Compound) Size() int { return t.Bytes }

// Size implements [Type].
func (t *Enum) Size() int { return t.Base.Bytes }

// Size implements [Type].
func (t *Array) Size() int { return t.Len() * t.Elem.Size() }

// Size implements [Type].
func (t *Sequence) Size() int { return t.Bytes }

// Class implements [Type].
func (Integer) Class() Class { return ClassInteger }

// Class implements [Type].
func (Float) Class() Class { return ClassFloat }

// Class implements [Type].
func (Bitfield) Class() Class { return ClassBitfield }

// Class implements [Type].
func (Time) Class() Class { return ClassTime }

// Class implements [Type].
func (Opaque) Class() Class { return ClassOpaque }

// Class implements [Type].
func (Text) Class() Class { return ClassString }

// Class implements [Type].
func (Reference) Class() Class { return ClassReference }

// Class implements [Type].
func (Complex) Class() Class { return ClassComplex }

// Class implements [Type].
func (*Compound) Class() Class { return ClassCompound }

// Class implements [Type].
func (*Enum) Class() Class { return ClassEnum }

// Class implements [Type].
func (*Array) Class() Class { return ClassArray }

// Class implements [Type].
func (*Sequence) Class() Class { return ClassSequence }

// Len is the number of elements in the array.
func (t *Array) Len() int {
	n := 1
	for _, d := range t.Dims {
		n *= d
	}
	return n
}
