package cli

import (
	"path"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/h5/h5"
)

// nearestPath corrects each name of a path in turn. Failing that, it looks for the last name in other groups.
func nearestPath(f *h5.File, typed string) string {
	found := "/"
	for name := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == '/' }) {
		near := nearestName(f, found, name)
		if near == "" {
			return pathEndingIn(f, path.Base(typed))
		}
		found = path.Join(found, near)
	}
	return found
}

// nearestName returns the name in a group that is most like typed, or "" if none is close.
func nearestName(f *h5.File, group, typed string) (best string) {
	g, err := f.OpenGroup(group)
	if err != nil {
		return ""
	}
	lower := strings.ToLower(typed)
	least := min(len(typed), max(2, len(typed)/3)) + 1
	for link, err := range g.Links(h5.ByName) {
		if err != nil || link.Name == typed {
			return link.Name
		}
		distance := levenshtein.ComputeDistance(lower, strings.ToLower(link.Name))
		if strings.HasPrefix(strings.ToLower(link.Name), lower) {
			distance = min(distance, 2)
		}
		if distance < least && distance < max(len(typed), len(link.Name)) {
			best, least = link.Name, distance
		}
	}
	return best
}

// pathEndingIn returns the path of an object of that name among the first of the file, or "".
func pathEndingIn(f *h5.File, name string) string {
	patience := 10_000
	for o, err := range f.Walk() {
		if err == nil && strings.EqualFold(path.Base(o.Path()), name) {
			return o.Path()
		}
		if patience--; patience == 0 {
			break
		}
	}
	return ""
}

// completeFileAndPath completes the name of a file and then a path in it.
func completeFileAndPath(cmd *cobra.Command, args []string, typed string) (paths []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	parent, _ := path.Split(typed)
	_ = withFile(cmd, args[0], func(f *h5.File) error {
		g, err := f.OpenGroup("/" + parent)
		if err != nil {
			return err
		}
		for link, err := range g.Links(h5.ByName) {
			if name := parent + link.Name; err == nil && strings.HasPrefix(name, typed) && name == escape(name) {
				if _, err := g.OpenGroup(link.Name); err == nil {
					name += "/"
				}
				paths = append(paths, name)
			}
		}
		return nil
	})
	return paths, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
