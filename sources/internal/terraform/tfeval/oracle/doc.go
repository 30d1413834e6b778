// Package oracle holds the tests that compare the evaluator with real programs and real repositories.
package oracle
