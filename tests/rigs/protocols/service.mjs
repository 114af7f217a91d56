// The service that the Connect, gRPC-web and Twirp ends share. `protobuf` and `wkt` are @bufbuild/protobuf's.
export function notesService({ create, createFileRegistry }, { FileDescriptorProtoSchema }) {
  const method = (name, serverStreaming = false) => ({
    name,
    serverStreaming,
    inputType: '.notes.v1.Note',
    outputType: '.notes.v1.Note',
  });
  const file = create(FileDescriptorProtoSchema, {
    name: 'notes.proto',
    package: 'notes.v1',
    syntax: 'proto3',
    messageType: [
      { name: 'Note', field: [{ name: 'text', jsonName: 'text', number: 1, label: 1, type: 9 }] },
    ],
    service: [{ name: 'Notes', method: [method('List'), method('Remove'), method('Purge', true)] }],
  });
  return createFileRegistry(file, () => undefined).getService('notes.v1.Notes');
}
