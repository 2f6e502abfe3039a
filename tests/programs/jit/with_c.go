// Adds scenes to scenes.go that call C, and that C calls back.
package main

/*
long spin_in_c(long count);
long call_back(long count);
*/
import "C"

func init() {
	scenes["c"] = inC
	scenes["callback"] = throughC
}

func inC() { sink += int(C.spin_in_c(50000000)) }

func throughC() { sink += int(C.call_back(50000000)) }

//export fromC
func fromC(count C.long) C.long { return C.long(leaf(int(count))) }
