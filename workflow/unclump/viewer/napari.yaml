name: unclump
display_name: unclump
contributions:
  commands:
    - id: unclump.panel
      title: Click, train and correct
      python_name: unclump.viewer.panel:Panel
  widgets:
    - command: unclump.panel
      display_name: Click, train and correct
