package config

import "github.com/rollcall/rollcall/verify"

// ForService returns what the checks need in order to give advice in the words of the targets file.
func ForService() *verify.Service {
	service := &verify.Service{Keys: map[string]string{}, Commands: map[string]string{}, KeepsVerifying: true}
	for _, each := range new(Settings).table() {
		switch flag := "--" + each.flag; {
		case each.commands&serveTarget != 0:
			service.Keys[flag] = each.key()
		case each.commands&Serve != 0 && each.commands&Verify == 0:
			// The service itself has this flag.
		case each.flag == "apply-result":
			service.Commands[flag] = "rollcall record" // this is how a pipeline tells the service
		case each.commands&Verify != 0:
			service.Commands[flag] = "rollcall verify"
		}
	}
	return service
}
