//go:build e2e

package oracle

import (
	"math/rand/v2"
	"regexp"
)

// variables declares what generated expressions use. Those that start with h can be hidden from the evaluator.
const variables = `
variable "s" { default = "Known text" }
variable "n" { default = 3 }
variable "l" {
  type    = list(string)
  default = ["b", "a", "", "b"]
}
variable "o" {
  type    = map(object({ a = optional(number, 7), b = optional(string), c = optional(set(string), ["y", "x"]) }))
  default = { k = { b = 1 }, a = { a = "2" } }
}
variable "hs" { type = string }
variable "hempty" { type = string }
variable "hlines" { type = string }
variable "hn" { type = number }
variable "hb" { type = bool }
variable "hl" { type = list(string) }
variable "hm" { type = map(string) }
variable "hany" {}
variable "hnull" {}
`

const hiddenValues = `
hs     = "a-b,c"
hempty = ""
hlines = " x: 1\ny: \"<2>\" \n"
hn     = 2
hb     = true
hl     = ["a", "q"]
hm     = { a = "hidden", z = "5" }
hany   = "7"
hnull  = null
`

// production lists the forms of one kind of expression. In a form, <K> stands for one of kind K:
// String, Number, Bool, List, Map or Any.
type production struct{ leaves, hidden, forms []string }

var grammar = map[string]production{
	"S": {
		leaves: []string{`"a"`, `"k"`, `""`, `" pad \n"`, `"x-y,z"`, `"é\"<"`, `"1\n2"`, `"12"`, `"true"`, `var.s`},
		hidden: []string{`var.hs`, `var.hempty`, `var.hlines`, `var.hany`, `"p ${var.hempty} "`, `"\n${var.hlines}-q\n"`},
		forms: []string{
			`"a${<S>}b${<N>}"`, `"${<S>} ${<B>}\n"`, `"%{if <B>}${<S>}%{else}no%{endif}."`, `"[%{for x in <L>}${x};%{endfor}]"`,
			`"%{for k, v in <M> ~} ${k} %{~endfor}"`, `(<B> ? <S> : <S>)`, `(<B> ? <S> : <N>)`, `upper(<S>)`, `lower(<S>)`,
			`title(<S>)`, `trimspace(<S>)`, `chomp(<S>)`, `indent(2, <S>)`, `replace(<S>, "-", <S>)`,
			`replace(<S>, "a-", "")`, `replace(<S>, "/([a-k])/", "$1$1")`, `replace(<S>, "/", "_")`, `join(<S>, <L>)`,
			`format("%s:%s%%", <S>, <N>)`, `format("%03d %q %v", <N>, <S>, <A>)`, `substr(<S>, 1, <N>)`, `strrev(<S>)`,
			`trimprefix(<S>, <S>)`, `trimsuffix(<S>, <S>)`, `trim(<S>, "a ")`, `yamlencode(<A>)`, `jsonencode(<A>)`,
			`yamlencode(<M>)`, `jsonencode(<L>)`, `base64encode(<S>)`, `base64decode(base64encode(<S>))`, `md5(<S>)`,
			`sha1(<S>)`, `sha256(<S>)`, `sha512(<S>)`, `base64sha256(<S>)`, `urlencode(<S>)`, `uuidv5("dns", <S>)`,
			`coalesce(<S>, <S>)`, `coalesce(null, <S>, <N>)`, `tostring(<A>)`, `element(<L>, <N>)`, `basename(<S>)`,
			`dirname("a/${<S>}/c")`, `regex("[a-z]+", <S>)`, `try(<M>.a, <S>)`, `lookup(<M>, <S>, <S>)`,
			`cidrsubnet("10.0.0.0/16", 8, <N>)`, `cidrhost("10.1.0.0/24", <N>)`, `nonsensitive(sensitive(<S>))`,
			`templatefile("${path.module}/t.tpl", { a = <S>, l = <L> })`, `file("t.tpl")`, `filesha256("t.tpl")`,
			`formatdate("YYYY-MM", timeadd("2020-01-31T00:00:00Z", "${<N>}h"))`,
		},
	},
	"N": {
		leaves: []string{`0`, `1`, `2`, `-1`, `1.5`, `10000000`, `var.n`, `var.o.k.a`},
		hidden: []string{`var.hn`},
		forms: []string{
			`(<N> + <N>)`, `(<N> - <N>)`, `(<N> * <N>)`, `(<N> / 4)`, `(<N> % 3)`, `-(<N>)`, `length(<L>)`, `length(<S>)`,
			`length(<M>)`, `max(<N>, <N>)`, `min([<N>, <N>]...)`, `abs(<N>)`, `ceil(<N>)`, `floor(<N>)`, `sum([<N>, <N>])`,
			`tonumber(<S>)`, `index(<L>, <S>)`, `parseint("ff", 16)`, `(<B> ? <N> : <N>)`, `coalesce(<N>, <N>)`,
		},
	},
	"B": {
		leaves: []string{`true`, `false`},
		hidden: []string{`var.hb`},
		forms: []string{
			`(<S> == <S>)`, `(<A> == <A>)`, `(<A> != null)`, `(<S> != "")`, `(<L> == [])`, `(<N> < <N>)`, `(<N> >= <N>)`,
			`(<B> && <B>)`, `(<B> || <B>)`, `!<B>`, `contains(<L>, <A>)`, `can(<M>.a)`, `can(<L>[1])`, `can(<A>)`,
			`startswith(<S>, <S>)`, `endswith(<S>, <S>)`, `strcontains(<S>, <S>)`, `alltrue([<B>, <B>])`,
			`anytrue([<B>, null])`, `tobool(<S>)`, `fileexists("t.${<N>}")`,
		},
	},
	"L": {
		leaves: []string{`[]`, `["a"]`, `["k", "a", "k"]`, `var.l`, `var.o.k.c`, `fileset(".", "*.tpl")`},
		hidden: []string{`var.hl`, `["a", var.hs]`},
		forms: []string{
			`[<S>, <S>]`, `[<S>, <N>]`, `[<S>]`, `concat(<L>, <L>)`, `compact(<L>)`, `distinct(<L>)`, `sort(<L>)`,
			`reverse(<L>)`, `flatten([<L>, [<L>, <A>]])`, `keys(<M>)`, `values(<M>)`, `split(",", <S>)`, `tolist(<L>)`,
			`toset(<L>)`, `slice(<L>, 0, 1)`, `coalescelist(<L>, <L>)`, `[for x in <L> : "${x}!" if x != <S>]`,
			`[for i, x in <L> : i]`, `[for k, v in <M> : k if <B>]`, `(<B> ? <L> : <L>)`, `[<M>, <M>][*].a`, `<S>[*]`,
			`values(var.o)[*].b`, `formatlist("%s-%s", <L>, <S>)`, `setunion(<L>, <L>)`, `setsubtract(<L>, <L>)`,
			`regexall("[a-z]", <S>)`, `matchkeys(<L>, <L>, <L>)`, `range(<N> % 4)`,
		},
	},
	"M": {
		leaves: []string{`{}`, `{ a = "x" }`, `{ a = 1, k = true }`, `var.o.k`, `tomap({ k = "v" })`},
		hidden: []string{`var.hm`, `{ a = var.hs, n = 1 }`},
		forms: []string{
			`{ a = <A>, b = <A> }`, `{ a = <S>, k = <N> }`, `{ (<S>) = <A>, k = <S> }`, `merge(<M>, <M>)`,
			`merge(<M>, null, { a = <A> })`, `merge([<M>, <M>]...)`, `{ for k, v in <M> : upper(k) => v }`,
			`{ for x in <L> : x => <N>... }`, `zipmap(["a", <S>], [<A>, <A>])`, `tomap(<M>)`, `(<B> ? <M> : <M>)`,
			`transpose({ a = <L>, b = <L> })`, `coalesce(<M>, <M>)`,
		},
	},
	"A": {
		leaves: []string{`null`, `var.o`, `"a"`, `1`},
		hidden: []string{`var.hany`, `var.hnull`},
		forms: []string{
			`<S>`, `<S>`, `<N>`, `<B>`, `<L>`, `<M>`, `<M>`, `try(<A>, <A>)`, `<M>[<S>]`, `<L>[<N>]`, `(<B> ? <A> : <A>)`,
			`(<B> ? <A> : null)`, `lookup(<M>, "a", <A>)`, `one(<L>)`, `yamldecode(yamlencode(<A>))`, `coalesce(<A>, <A>)`,
			`jsondecode(jsonencode(<A>))`, `setproduct(<L>, <L>)`, `chunklist(<L>, 2)`,
		},
	},
}

const templateFile = "a: ${a}\n%{ for x in l ~}\n- ${x}\n%{ endfor ~}\n"

var nonterminal = regexp.MustCompile(`<[SNBLMA]>`)

func pick(r *rand.Rand, options []string) string { return options[r.IntN(len(options))] }

func generate(r *rand.Rand, kind string, depth int) string {
	p := grammar[kind]
	switch {
	case depth > 0:
		return nonterminal.ReplaceAllStringFunc(pick(r, p.forms), func(match string) string {
			return "(" + generate(r, match[1:2], r.IntN(depth)) + ")"
		})
	case r.IntN(5) == 0:
		return pick(r, p.hidden)
	}
	return pick(r, p.leaves)
}
