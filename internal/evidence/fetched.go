package evidence

// Fetched holds a fact that rollcall reads only when the verdict may depend on it. The zero value means "not read". A
// check must not mistake that for "does not exist".
type Fetched[T any] struct {
	// Value is complete only when Done is set.
	Value T
	// Done means that the read was made, and succeeded.
	Done bool
	// Problem is set if the read was made, and failed.
	Problem *Problem
}

// Found wraps a value that was read successfully.
func Found[T any](value T) Fetched[T] { return Fetched[T]{Value: value, Done: true} }

// Fetch wraps the two results of a function that reads something.
func Fetch[T any](value T, err error) Fetched[T] {
	if err != nil {
		return Fetched[T]{Problem: AsProblem(err)}
	}
	return Found(value)
}
