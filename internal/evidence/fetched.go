package evidence

// Fetched is a fact that is read only when it may matter. Its zero value is "not read", which a
// check must not take for "absent".
type Fetched[T any] struct {
	// Value is complete only when Done is set.
	Value T
	Done  bool
	// Problem says why a read that was tried failed.
	Problem *Problem
}

// Found is a fact that was read.
func Found[T any](value T) Fetched[T] { return Fetched[T]{Value: value, Done: true} }

// Fetch is the outcome of a read.
func Fetch[T any](value T, err error) Fetched[T] {
	if err != nil {
		return Fetched[T]{Problem: AsProblem(err)}
	}
	return Found(value)
}
