package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"net/url"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/uuid"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// errArgument is the only error that the functions in this package need. The errors of functions are never shown,
// because they may quote a secret.
var errArgument = errors.New("invalid argument")

// functions holds the pure functions that rollcall evaluates. Any other function, such as timestamp or a provider's
// function, returns an unknown value.
var functions = withEncoders(map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
	"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
	"signum": stdlib.SignumFunc, "sum": sumFunc,

	"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
	"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc,
	"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc,
	"strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"replace":    stringFunc(3, cty.String, replace),
	"startswith": predicate(strings.HasPrefix), "endswith": predicate(strings.HasSuffix),
	"strcontains": predicate(strings.Contains),
	"basename":    transform(filepath.Base), "dirname": transform(filepath.Dir), "urlencode": transform(url.QueryEscape),

	"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
	"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
	"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
	"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
	"setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
	"alltrue": quantifier(false), "anytrue": quantifier(true), "index": indexFunc, "length": lengthFunc,
	"matchkeys": matchKeysFunc, "one": oneFunc, "transpose": transposeFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
	"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
	"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "yamldecode": ctyyaml.YAMLDecodeFunc,
	"base64decode": stringFunc(1, cty.String, base64Decode), "uuidv5": uuid.V5Func,

	"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": stringFunc(2, cty.Number, timeCompare),

	"cidrhost": cidr.HostFunc, "cidrnetmask": cidr.NetmaskFunc,
	"cidrsubnet": cidr.SubnetFunc, "cidrsubnets": cidr.SubnetsFunc,
})

// wordFunctions holds the functions whose result never has white space or YAML syntax in it, whatever the arguments are.
// An unknown result of such a function cannot change the structure of the YAML around it.
var wordFunctions = map[string]bool{
	"timestamp": true, "plantimestamp": true, "timeadd": true, "uuid": true, "uuidv5": true, "bcrypt": true,
	"base64encode": true, "base64gzip": true, "base64sha256": true, "base64sha512": true, "urlencode": true,
	"md5": true, "sha1": true, "sha256": true, "sha512": true,
}

// encoders holds the functions that encode or hash bytes. They are shared with the file functions, such as filesha256.
var encoders = map[string]func([]byte) string{
	"base64encode": base64.StdEncoding.EncodeToString,
	"md5":          hashed(md5.New, hex.EncodeToString),
	"sha1":         hashed(sha1.New, hex.EncodeToString),
	"sha256":       hashed(sha256.New, hex.EncodeToString),
	"sha512":       hashed(sha512.New, hex.EncodeToString),
	"base64sha256": hashed(sha256.New, base64.StdEncoding.EncodeToString),
	"base64sha512": hashed(sha512.New, base64.StdEncoding.EncodeToString),
}

func hashed(newHash func() hash.Hash, encode func([]byte) string) func([]byte) string {
	return func(data []byte) string {
		h := newHash()
		h.Write(data)
		return encode(h.Sum(nil))
	}
}

func withEncoders(table map[string]function.Function) map[string]function.Function {
	for name, encode := range encoders {
		table[name] = transform(func(text string) string { return encode([]byte(text)) })
	}
	return table
}

// stringFunc returns a function that takes arity strings.
func stringFunc(arity int, result cty.Type, impl func(args []string) (cty.Value, error)) function.Function {
	parameters := make([]function.Parameter, arity)
	for i := range parameters {
		parameters[i].Type = cty.String
	}
	return function.New(&function.Spec{
		Params: parameters,
		Type:   function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.AsString()
			}
			return impl(texts)
		},
	})
}

func transform(impl func(string) string) function.Function {
	return stringFunc(1, cty.String, func(args []string) (cty.Value, error) { return cty.StringVal(impl(args[0])), nil })
}

func predicate(impl func(string, string) bool) function.Function {
	return stringFunc(2, cty.Bool, func(args []string) (cty.Value, error) {
		return cty.BoolVal(impl(args[0], args[1])), nil
	})
}

// isRegexp reports whether replace takes its pattern as a regular expression.
func isRegexp(pattern string) bool {
	return len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/")
}

func replace(args []string) (cty.Value, error) {
	text, pattern, replacement := args[0], args[1], args[2]
	if isRegexp(pattern) {
		pattern = pattern[1 : len(pattern)-1]
		return stdlib.RegexReplace(cty.StringVal(text), cty.StringVal(pattern), cty.StringVal(replacement))
	}
	return cty.StringVal(strings.ReplaceAll(text, pattern, replacement)), nil
}

func base64Decode(args []string) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0])
	if err != nil || !utf8.Valid(data) {
		return cty.NilVal, errArgument
	}
	return cty.StringVal(string(data)), nil
}

func timeCompare(args []string) (cty.Value, error) {
	a, errA := time.Parse(time.RFC3339, args[0])
	b, errB := time.Parse(time.RFC3339, args[1])
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
}
