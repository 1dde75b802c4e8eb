package state

import (
	"github.com/fxamacker/cbor/v2"

	"example.com/sched/dag"
)

// Encode writes a command, a reply or a record as CBOR.
func Encode[T any](value *T) []byte {
	data, err := cbor.Marshal(value)
	if err != nil {
		panic(err) // only a type that CBOR cannot hold fails
	}
	return data
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	return value, dag.CBOR.Unmarshal(data, value)
}
