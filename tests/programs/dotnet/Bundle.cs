// Does what `dotnet publish -p:PublishSingleFile=true` does. Usage: Bundle EXECUTABLE FOLDER
using System;
using System.IO;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.Bundle;

string name = Path.GetFileName(args[0]);
var bundler = new Bundler(name, args[1], BundleOptions.None, OSPlatform.Linux,
                          RuntimeInformation.OSArchitecture, new Version(8, 0));
bundler.GenerateBundle(Array.ConvertAll(new[] { "", ".dll", ".runtimeconfig.json" },
                                        ending => new FileSpec(args[0] + ending, name + ending)));
