package dag

import (
	"math"

	"github.com/fxamacker/cbor/v2"
)

// CBOR decodes what holds the types of this package. Sizes are limited where
// input enters, and a task's output need not be UTF-8: whatever was encoded must decode.
var CBOR, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
